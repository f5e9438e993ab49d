#pragma once

#include <memory>
#include <string>

#include "walcat/app/decode_plan.hpp"
#include "walcat/base/encoding.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/change/selector.hpp"
#include "walcat/cli/output_settings.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/target/batcher.hpp"

namespace walcat::app {

/// Where a run's output goes in. One of the two is null.
struct Outlet {
  RecordWriter* records = nullptr;
  target::Batcher* tables = nullptr;
};

/// The stages between a source and the engine, for output that is more than the plugin's own:
///
///   filtered  raw filter -> out
///   decoded   decoder -> selector -> formatter -> out
class Pipeline {
 public:
  struct Database {
    static Database of(const pg::Connection& connection);

    int server_version = 0;
    Encoding encoding;
    std::string name;
  };

  static catalog::Needs catalog_needs(const DecodePlan& plan, const cli::OutputSettings& settings);

  /// The settings and `out` must outlive it.
  Pipeline(const DecodePlan& plan, const cli::OutputSettings& settings, Database database,
           const change::Context& context, Outlet out);

  /// Waits until the catalog has what has to be known before the stream begins.
  void prepare(Waiter& waiter);

  /// The way in for a stream's messages.
  plugin::MessageHandler& handler() { return *handler_; }
  /// The way in for existing rows, if the plan's mode is `decoded`.
  change::Selector& selector() { return *selector_; }
  change::Annotator& annotator() { return annotator_; }
  const change::Context& context() const { return context_; }

  Outlet outlet() const { return out_; }
  const Encoding& encoding() const { return encoding_; }

 private:
  Outlet out_;
  Encoding encoding_;
  change::Context context_;
  change::Annotator annotator_;
  std::unique_ptr<change::Formatter> formatter_;
  std::unique_ptr<change::Selector> selector_;
  std::unique_ptr<plugin::MessageHandler> handler_;
};

}  // namespace walcat::app
