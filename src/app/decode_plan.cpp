#include "walcat/app/decode_plan.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "walcat/app/registry.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/cli/choices.hpp"

namespace walcat::app {
namespace {

using cli::Envelopes;
using cli::OutputSettings;
using Mode = DecodePlan::Mode;

/// The first of the options that asks for more than the plugin's own output, for messages.
std::string asking_option(const OutputSettings& settings) {
  if (!settings.is_raw()) return "--format=" + settings.format;
  return settings.filter ? "--table, --exclude-table or --op" : "--publication";
}

Error cannot(const OutputSettings& settings, std::string_view with, std::string_view hint) {
  return {ErrorKind::refused,
          fmt::format("{} cannot be used with {}", asking_option(settings), with),
          std::string{hint}};
}

std::string slot_of(const DecodePlan& plan) {
  return fmt::format("a slot of plugin \"{}\"", plan.plugin_name);
}

/// Those of the user's options that go to a plugin whose output walcat decodes.
plugin::Options passed_options(const DecodePlan& plan, const OutputSettings& settings) {
  plugin::Options passed;
  for (const plugin::Option& option : settings.options) {
    const plugin::OptionUse use = plan.plugin->use_when_decoding(option);
    if (use == plugin::OptionUse::passed) passed.push_back(option);
    if (use != plugin::OptionUse::refused) continue;
    throw cannot(settings, fmt::format("option \"{}\" of {}", option.name, plan.plugin_name),
                 option.name == "format-version"
                     ? "That is for --format=wal2json."
                     : "Leave it out. walcat decodes only whole transactions, sent as text.");
  }
  return passed;
}

void ask_for_publications(DecodePlan& plan, const OutputSettings& settings,
                          const Encoding& encoding) {
  plan.request.publications = settings.publications;
  plan.request = plan.plugin->with_publications(plan.request, settings.options, encoding);
}

void plan_decoded(DecodePlan& plan, const OutputSettings& settings, const SlotKind& slot,
                  const Encoding& encoding) {
  const plugin::Traits plugin = plan.plugin->traits();
  const format::Format& format = *plan.format;
  if (!plugin.has_decoder || (format.needs_descriptions && !plugin.describes_tables)) {
    throw cannot(settings, slot_of(plan), format.plugin_hint);
  }
  if (!format.takes_options) plan.request.options = passed_options(plan, settings);

  const format::OptionEffects effects = format.effects_of(settings.options);
  const auto for_messages = plan.plugin->options_for_messages(slot.server_version);
  if (!for_messages && !effects.option_needing_messages.empty()) {
    throw cannot(settings,
                 fmt::format("option \"{}\" on this server", effects.option_needing_messages),
                 "pgoutput sends logical messages only from PostgreSQL 14.");
  }
  plan.mode = Mode::decoded;
  plan.keeps_schema_names =
      plugin.reads_publications && slot.server_version < since::renamed_schemas;
  plan.request.indivisible = effects.indivisible;
  plan.has_envelopes = settings.envelopes != Envelopes::unused && effects.record_per_change;
  if (plugin.reads_publications) ask_for_publications(plan, settings, encoding);
  if (format.needs_times)
    std::ranges::copy(plan.plugin->options_for_times(), std::back_inserter(plan.request.options));
  // Messages come whatever the filter is, so that a change always has the same number.
  if (for_messages) std::ranges::copy(*for_messages, std::back_inserter(plan.request.options));
}

void plan_raw(DecodePlan& plan, const OutputSettings& settings, const Encoding& encoding) {
  if (const change::FilterSettings& filter = settings.filter; filter.names_columns()) {
    const char* const hiding = filter.excluded_columns.empty() ? "--column" : "--exclude-column";
    throw Error{ErrorKind::refused,
                fmt::format("{} cannot be used with {}", filter.masks.empty() ? hiding : "--mask",
                            slot_of(plan)),
                "Create the slot with --publication=NAME; the format stays the same."};
  }
  if (!settings.filter) {
    plan.request.options = settings.options;
    if (!settings.publications.empty()) ask_for_publications(plan, settings, encoding);
  } else if (plan.plugin->traits().has_raw_filter) {
    plan.mode = Mode::filtered;
    plan.request = plan.plugin->request_for_filtering(settings.options);
  } else {
    throw cannot(settings, slot_of(plan),
                 "Raw output can be filtered for test_decoding and wal2json. For pgoutput, "
                 "add --format=json.");
  }
}

void require_envelopes(const DecodePlan& plan, Envelopes wanted) {
  const bool has_keys = plan.has_envelopes && plan.plugin->traits().describes_tables;
  if (wanted == Envelopes::with_tombstones && !has_keys) {
    throw Error{ErrorKind::refused, "--tombstones needs keys, which this output does not have",
                "Use a slot with --publication, and --format=json or wal2json's format-version=2."};
  }
  if (wanted == Envelopes::with_tables && !plan.has_envelopes) {
    throw Error{ErrorKind::refused,
                "--topic has {schema} or {table}, but this output is not sorted by table",
                "Name one topic, or use --format=json, or wal2json's format-version=2 on a slot "
                "with --publication."};
  }
}

}  // namespace

DecodePlan plan_decoding(const OutputSettings& settings, const SlotKind& slot,
                         const Encoding& encoding) {
  if (slot.plugin.empty() && !settings.is_plain()) {
    throw cannot(settings, "a slot whose plugin is unknown",
                 "It needs PostgreSQL 10 or later, and the right to read pg_replication_slots.");
  }
  DecodePlan plan{.plugin_name = slot.plugin,
                  .plugin = &find_plugin(slot.plugin),
                  .format = cli::find_format(settings.format),
                  .server_version = slot.server_version};
  const plugin::Traits plugin = plan.plugin->traits();
  if (!settings.publications.empty() && !plugin.reads_publications) {
    throw Error{ErrorKind::refused, "--publication cannot be used with " + slot_of(plan),
                "Leave it out, or create another slot with it."};
  }
  if (plan.format == nullptr || plugin.format == settings.format) {
    plan_raw(plan, settings, encoding);
  } else {
    plan_decoded(plan, settings, slot, encoding);
  }
  require_envelopes(plan, settings.envelopes);
  plan.boundaries = plan.plugin->boundaries(plan.request.options);
  if (plan.boundaries.commit_end_option)
    plan.request.options.push_back(*plan.boundaries.commit_end_option);
  if (plan.mode == Mode::untouched) return plan;

  if (slot.two_phase && !plugin.ignores_two_phase) {
    throw cannot(settings, "a two-phase slot", "Create the slot without --enable-two-phase.");
  }
  if (!plan.boundaries.known()) {
    throw cannot(
        settings, "these options of the plugin",
        "walcat has to know where transactions end, so they cannot be streamed while open.");
  }
  plan.boundaries.repeatable = true;
  return plan;
}

void ask_for_commit_times(DecodePlan& plan) {
  for (const plugin::Option& option : plan.plugin->options_for_times()) {
    if (plugin::option_flag(plan.request.options, option.name).value_or(false)) continue;
    plan.request.options.push_back(option);
    plan.boundaries.hides_commit_time = true;
  }
}

void require_backfill_possible(const DecodePlan& plan, std::string_view option,
                               bool is_for_tables) {
  if (!is_for_tables && plan.server_version < since::pgoutput_messages) {
    throw Error{ErrorKind::refused, fmt::format("{} needs PostgreSQL 14 or later", option),
                fmt::format("In place of {}, --snapshot gives the existing rows with a new slot, "
                            "from PostgreSQL 12.",
                            option)};
  }
  if (!is_for_tables && !has_decoding_repairs(plan.server_version)) {
    throw Error{ErrorKind::refused, fmt::format("{} needs {}", option, repaired_releases),
                "Earlier minor releases can lose changes of a table that joins a publication."};
  }
  if (!plan.plugin->traits().reads_publications) {
    throw Error{ErrorKind::refused, "--backfill cannot be used with " + slot_of(plan),
                "Create the slot with --publication=NAME."};
  }
}

void require_repeatable(const DecodePlan& plan) {
  if (plan.boundaries.repeatable) return;
  const std::string_view why = plan.boundaries.known()
                                   ? "it sends different bytes after a reconnect"
                                   : "walcat cannot tell where its transactions end";
  throw Error{
      ErrorKind::refused,
      fmt::format("--exactly-once cannot be used with plugin \"{}\"{}: {}", plan.plugin_name,
                  plan.plugin->boundaries({}).repeatable ? " and these options" : "", why),
      "It works with the formats json, wal2json and debezium, with test_decoding without "
      "stream-changes, and with wal2json without include-transaction=false."};
}

}  // namespace walcat::app
