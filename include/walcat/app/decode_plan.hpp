#pragma once

#include <cstdint>
#include <string>

#include "walcat/base/encoding.hpp"
#include "walcat/cli/output_settings.hpp"
#include "walcat/format/format.hpp"
#include "walcat/plugin/plugin.hpp"
#include "walcat/source/snapshot/selection.hpp"

namespace walcat::app {

class Topics;

/// What a slot's messages go through on their way to the sink, and what its plugin is asked for.
struct DecodePlan {
  enum class Mode : std::uint8_t { untouched, filtered, decoded };

  Mode mode = Mode::untouched;
  std::string plugin_name;
  const plugin::Plugin* plugin = nullptr;
  /// Null for raw output. It is set, although nothing is decoded, if the plugin writes the format.
  const format::Format* format = nullptr;
  plugin::Request request;
  plugin::Boundaries boundaries;
  bool has_envelopes = false;
  /// Null unless the tables' names decide their topics.
  const Topics* topics = nullptr;
  /// The stream has a renamed schema's old name until the next connection.
  bool keeps_schema_names = false;
  int server_version = 0;

  /// What existing rows have to be like to go with the stream. It needs a format.
  source::snapshot::Scope scope(const cli::OutputSettings& output) const {
    return {.plugin = plugin->traits(),
            .publications = request.publications,
            .filter = output.filter,
            .wants = format->effects_of(output.options).wants_table,
            .settings = format->session_settings(/*local=*/true),
            .row_security = output.row_security,
            .server_version = server_version};
  }

  LineShapes line_shapes() const {
    if (format == nullptr) return {plugin->traits().line_prefixes};
    return {format->line_prefixes, format->backfill_lines};
  }
};

struct SlotKind {
  /// Empty if it cannot be found out.
  std::string plugin;
  bool two_phase = false;
  int server_version = 0;
};

/// Throws `refused` if such a slot cannot give the output that the settings ask for.
DecodePlan plan_decoding(const cli::OutputSettings& settings, const SlotKind& slot,
                         const Encoding& encoding);

/// Has the plugin tell when each transaction committed, without changing the output.
void ask_for_commit_times(DecodePlan& plan);

/// Throws `refused` if --exactly-once cannot keep its promise with this plan.
void require_repeatable(const DecodePlan& plan);
/// The same, for the backfill that `option` asks for. An output of tables can do with any server
/// that has publications.
void require_backfill_possible(const DecodePlan& plan, std::string_view option, bool is_for_tables);

}  // namespace walcat::app
