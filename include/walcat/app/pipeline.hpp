#pragma once

#include <memory>

#include "walcat/app/decode_plan.hpp"
#include "walcat/base/encoding.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/change/selector.hpp"
#include "walcat/cli/output_settings.hpp"

namespace walcat::app {

/// The stages between a source and the engine, for output that is more than the plugin's own:
///
///   filtered  raw filter -> out
///   decoded   decoder -> selector -> formatter -> out
class Pipeline {
 public:
  /// The settings, the catalog and the writer must outlive it.
  Pipeline(const DecodePlan& plan, const cli::OutputSettings& settings, int server_version,
           Encoding encoding, change::Catalog& catalog, RecordWriter& out);

  /// The way in for a stream's messages.
  plugin::MessageHandler& handler() { return *handler_; }
  /// The way in for a snapshot's rows, if the plan's mode is `decoded`.
  change::Listener& listener() { return *selector_; }

 private:
  Encoding encoding_;
  change::Annotator annotator_;
  std::unique_ptr<change::Formatter> formatter_;
  std::unique_ptr<change::Selector> selector_;
  std::unique_ptr<plugin::MessageHandler> handler_;
};

}  // namespace walcat::app
