#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "walcat/base/display.hpp"
#include "walcat/base/encoding.hpp"
#include "walcat/base/record.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/change/change.hpp"
#include "walcat/change/context.hpp"
#include "walcat/change/values.hpp"
#include "walcat/format/abilities.hpp"
#include "walcat/plugin/options.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::format {

struct Settings {
  plugin::Options options;
  bool transactions = false;
  bool numbers_as_strings = false;
  bool schema_changes = false;
  change::Values values = change::Values::built_in;
  /// Give each record an envelope.
  bool envelopes = false;
  /// Follow a change that leaves a key without a row by a tombstone. It needs envelopes.
  bool tombstones = false;
  /// A backfill reads a row again if a change has moved it without its large values.
  bool backfills = false;
  /// A filter names columns.
  bool hides_columns = false;
  /// Set if lines have to be in the database's encoding, which is this one, and not in UTF-8.
  std::optional<Encoding> encoding;
  Display display;
  /// The database's name, in UTF-8.
  std::string database;
};

/// What follows from the user's options.
struct OptionEffects {
  /// No part of a transaction's output is usable without the rest.
  bool indivisible = false;
  /// Each change makes one record, which can therefore have an envelope.
  bool record_per_change = true;
  /// The output depends on where each transaction comes from.
  bool needs_origins = false;
  /// An option that would have no effect without logical messages; empty if there is none.
  std::string_view option_needing_messages;
  /// A condition on a table's schema and name, in UTF-8. Null if the format takes all tables.
  std::function<bool(const std::string&, const std::string&)> wants_table;
  /// The Kafka topic for such names, unless the user has chosen. Null if the sink names the topics.
  std::function<std::string(const std::string&, const std::string&)> topic_of;
};

/// A value of --format, other than raw.
struct Format {
  std::string_view name;
  Abilities abilities;
  /// The user's options are for the format, and not for the plugin.
  bool takes_options = false;
  /// It needs a plugin that describes tables.
  bool needs_descriptions = false;
  /// It can use a transaction's time even if that comes only with the commit.
  bool needs_times = false;
  /// A partition's changes should come under the name of its root.
  bool names_partition_roots = false;
  /// A change of key comes as a delete and an insert, so a consumer cannot keep the large values.
  bool splits_key_changes = false;
  /// What to tell a user whose slot has a plugin that will not do.
  std::string_view plugin_hint;
  /// The options that prevent a loss, which a file with a checkpoint can therefore get later.
  std::span<const std::string_view> cures;
  LinePrefixes line_prefixes;
  /// Empty if the format cannot have a backfill.
  RowLines backfill_lines;
  /// How it needs the server to print values.
  value::Styles styles = value::Styles::users;

  /// Throws `refused` for an option that the format cannot take.
  OptionEffects (*effects_of)(const plugin::Options&) = [](const plugin::Options& /*options*/) {
    return OptionEffects{};
  };
  change::TableNeeds (*needs)(const Settings&) = nullptr;
  /// The writer must outlive the formatter.
  std::unique_ptr<change::Formatter> (*formatter)(const Settings&, const change::Context&,
                                                  RecordWriter&) = nullptr;

  /// A statement that makes a session print values as the format needs them, or else nothing.
  /// With `local`, the settings last only for the transaction.
  std::string session_settings(bool local) const { return value::set_styles(styles, local); }
};

template <typename Formatter>
std::unique_ptr<change::Formatter> make_formatter(const Settings& settings,
                                                  const change::Context& context,
                                                  RecordWriter& out) {
  return std::make_unique<Formatter>(settings, context, out);
}

}  // namespace walcat::format
