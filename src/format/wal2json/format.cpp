#include "walcat/format/wal2json/format.hpp"

#include "walcat/format/wal2json/describer.hpp"
#include "walcat/plugin/wal2json/plugin.hpp"

namespace walcat::format::wal2json {

namespace {

OptionEffects wal2json_effects(const plugin::Options& given) {
  const Options options = Options::parse(given);
  return {.indivisible = options.has_indivisible_transactions(),
          .record_per_change = options.version == 2,
          .needs_origins = options.origin || !options.filtered_origins.empty(),
          .option_needing_messages = options.added_prefixes.empty() ? "" : "add-msg-prefixes",
          .wants_table = std::bind_front(&Options::wants_table, options)};
}

change::TableNeeds wal2json_needs(const Settings& settings) {
  const Options options = Options::parse(settings.options);
  return {.keys = settings.envelopes,
          .primary_keys = options.primary_key,
          .relation = options.column_positions || options.not_null || options.defaults,
          .type_names = options.types,
          .defaults = options.defaults};
}

std::unique_ptr<change::Formatter> make_either_format(const Settings& settings,
                                                      const change::Context& context,
                                                      RecordWriter& out) {
  const auto make = Options::parse(settings.options).version == 1 ? make_format_1 : make_format_2;
  return make(settings, context, out);
}

}  // namespace

const Format& format() {
  static const Format instance{
      .name = "wal2json",
      .abilities = {.has_rows = true},
      .takes_options = true,
      .needs_descriptions = true,
      .plugin_hint = "Create the slot with --publication=NAME, or with --plugin=wal2json.",
      .line_prefixes = plugin::wal2json::plugin().traits().line_prefixes,
      .effects_of = wal2json_effects,
      .needs = wal2json_needs,
      .formatter = make_either_format};
  return instance;
}

}  // namespace walcat::format::wal2json
