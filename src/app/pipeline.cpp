#include "walcat/app/pipeline.hpp"

#include <utility>

namespace walcat::app {
namespace {

bool needs_keys(const DecodePlan& plan) {
  return plan.has_envelopes || (plan.format != nullptr && plan.format->traits().shows_keys);
}

format::Settings format_settings(const DecodePlan& plan, const cli::OutputSettings& settings) {
  return {.options = settings.options,
          .transactions = settings.transactions,
          .numbers_as_strings = settings.numbers_as_strings,
          .envelopes = plan.has_envelopes,
          .tombstones = settings.envelopes == cli::Envelopes::with_tombstones,
          // If the plugin writes the format, these are a snapshot's rows, and the plugin's own
          // lines follow them in the database's encoding.
          .utf8 = plan.plugin->traits().format != settings.format};
}

}  // namespace

Pipeline::Pipeline(const DecodePlan& plan, const cli::OutputSettings& settings, int server_version,
                   Encoding encoding, change::Catalog& catalog, RecordWriter& out)
    : encoding_(std::move(encoding)),
      annotator_(settings.filter, needs_keys(plan), catalog, encoding_) {
  if (plan.mode == DecodePlan::Mode::filtered) {
    handler_ = plan.plugin->raw_filter(settings.options, annotator_, out, server_version);
    return;
  }
  formatter_ = plan.format->formatter(format_settings(plan, settings), catalog, encoding_, out);
  selector_ = std::make_unique<change::Selector>(annotator_, *formatter_);
  handler_ = plan.plugin->decoder(*selector_, server_version);
}

}  // namespace walcat::app
