#include "walcat/stream/route.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"
#include "walcat/format/wal2json_options.hpp"
#include "walcat/plugin/options.hpp"
#include "walcat/plugin/translator.hpp"
#include "walcat/plugin/wal2json.hpp"

namespace walcat::stream {
namespace {

using Way = Route::Way;

/// The first of the options that asks for more than the plugin's own output, for messages.
std::string asking_option(const OutputSettings& settings) {
  if (settings.format != Format::raw) return fmt::format("--format={}", name_of(settings.format));
  return settings.filter ? "--table, --exclude-table or --op" : "--publication";
}

Error cannot(const OutputSettings& settings, std::string_view with, std::string cure) {
  return {ErrorKind::refused,
          fmt::format("{} cannot be used with {}", asking_option(settings), with), std::move(cure)};
}

Error wrong_plugin(const OutputSettings& settings, const SlotKind& slot, std::string cure) {
  return cannot(settings, fmt::format("a slot of plugin \"{}\"", slot.plugin), std::move(cure));
}

/// As the server reads a list of identifiers.
std::vector<std::string> parse_names(std::string_view list) {
  std::vector<std::string> names;
  while (!(list = trim(list)).empty()) {
    const bool quoted = list.starts_with('"') && closing_quote(list) != std::string_view::npos;
    const auto end = std::min(list.find(',', quoted ? closing_quote(list) : 0), list.size());
    const std::string_view name = trim(list.substr(0, end));
    names.push_back(quoted ? unquote(name) : lower_case(name));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return names;
}

/// Those of the user's options that go to the plugin under --format=json.
PluginOptions json_options(const OutputSettings& settings, const std::string& plugin) {
  const bool pgoutput = plugin == "pgoutput";
  PluginOptions passed;
  for (const PluginOption& option : settings.options) {
    const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::find(names, option.name) != names.end();
    };
    const auto value = parse_boolean(option.value.value_or("true"));
    // These ask for what is done anyway, or for what the format has no place for.
    const bool moot =
        pgoutput ? is_one_of({"proto_version", "publication_names"}) ||
                       (is_one_of({"messages"}) && value == true) ||
                       (is_one_of({"binary", "streaming", "two_phase"}) && value == false)
                 : is_one_of({"skip-empty-xacts", "include-timestamp", "force-binary"}) ||
                       (is_one_of({"stream-changes", "include-rewrites"}) && value == false);
    if (pgoutput ? is_one_of({"origin"}) : is_one_of({"only-local", "include-xids"})) {
      passed.push_back(option);
    } else if (!moot) {
      throw cannot(settings, fmt::format("option \"{}\" of {}", option.name, plugin),
                   option.name == "format-version"
                       ? "That is for --format=wal2json."
                       : "Leave it out. walcat decodes only whole transactions, sent as text.");
    }
  }
  return passed;
}

void ask_for_publications(Route& route, const OutputSettings& settings, const Encoding& encoding) {
  const auto listed = plugin::option_value(settings.options, "publication_names");
  if (listed && !settings.publications.empty()) {
    throw Error{ErrorKind::refused, "--publication cannot be used with -o publication_names"};
  }
  route.publications = listed ? parse_names(*listed) : settings.publications;
  if (route.publications.empty()) {
    throw Error{ErrorKind::refused, "a slot of plugin \"pgoutput\" needs a publication",
                "Name one with --publication."};
  }
  std::vector<std::string> names;
  names.reserve(route.publications.size());
  for (const std::string& name : route.publications) {
    names.push_back(enquote(encoding.from_utf8(name), '"'));
  }
  if (!plugin::option_value(route.options, "proto_version")) {
    route.options.push_back({"proto_version", "1"});
  }
  route.options.push_back({"publication_names", fmt::to_string(fmt::join(names, ","))});
}

Route decoding_route(const OutputSettings& settings, const SlotKind& slot,
                     const Encoding& encoding) {
  const bool pgoutput = slot.plugin == "pgoutput";
  const bool has_messages = slot.server_version >= since::pgoutput_messages;
  Route route{.way = Way::decoded, .labelled = settings.labels != Labels::unused};
  if (settings.format == Format::json) {
    if (!pgoutput && slot.plugin != "test_decoding") {
      throw wrong_plugin(settings, slot,
                         "It decodes pgoutput and test_decoding. Create a slot of either.");
    }
    route.options = json_options(settings, slot.plugin);
  } else {
    if (!pgoutput) {
      throw wrong_plugin(settings, slot,
                         "Create the slot with --publication=NAME, or with --plugin=wal2json.");
    }
    const auto options = format::Wal2jsonOptions::parse(settings.options);
    if (!options.added_prefixes.empty() && !has_messages) {
      throw cannot(settings, "option \"add-msg-prefixes\" on this server",
                   "pgoutput sends logical messages only from PostgreSQL 14.");
    }
    route.indivisible = options.has_indivisible_transactions();
    route.labelled = route.labelled && options.version == 2;
  }
  if (pgoutput) ask_for_publications(route, settings, encoding);
  // Whatever the filter is, so that a change always has the same number.
  if (pgoutput && has_messages) route.options.push_back({"messages", "true"});
  return route;
}

Route raw_route(const OutputSettings& settings, const SlotKind& slot, const Encoding& encoding) {
  Route route{.way = settings.filter ? Way::sifted : Way::untouched, .options = settings.options};
  if (!settings.filter.excluded_columns.empty()) {
    throw Error{ErrorKind::refused,
                "--exclude-column cannot be used with a slot of plugin \"wal2json\"",
                "Create the slot with --publication=NAME; the format stays the same."};
  }
  if (route.way == Way::untouched) {
    if (!settings.publications.empty()) ask_for_publications(route, settings, encoding);
  } else if (slot.plugin == "wal2json") {
    route.options = plugin::wal2json_sieve_options(settings.options);
    route.indivisible = plugin::wal2json_has_one_line_a_transaction(settings.options);
  } else if (slot.plugin != "test_decoding") {
    throw wrong_plugin(settings, slot,
                       "Raw output can be filtered for test_decoding and wal2json. For pgoutput, "
                       "add --format=json.");
  }
  return route;
}

void require_labels(const Route& route, Labels wanted) {
  if (wanted == Labels::with_keys && (!route.labelled || route.plugin != "pgoutput")) {
    throw Error{ErrorKind::refused, "--tombstones needs keys, which this output does not have",
                "Use a slot with --publication, and --format=json or wal2json's format-version=2."};
  }
  if (wanted == Labels::with_tables && !route.labelled) {
    throw Error{ErrorKind::refused,
                "--topic has {schema} or {table}, but this output is not sorted by table",
                "Name one topic, or use --format=json, or wal2json's format-version=2 on a slot "
                "with --publication."};
  }
}

}  // namespace

Route choose_route(const OutputSettings& settings, const SlotKind& slot, const Encoding& encoding) {
  if (slot.plugin.empty() && !settings.is_plain()) {
    throw cannot(settings, "a slot whose plugin is unknown",
                 "It needs PostgreSQL 10 or later, and the right to read pg_replication_slots.");
  }
  if (!settings.publications.empty() && slot.plugin != "pgoutput") {
    throw Error{
        ErrorKind::refused,
        fmt::format("--publication cannot be used with a slot of plugin \"{}\"", slot.plugin),
        "Leave it out, or create another slot with it."};
  }
  const bool raw = settings.format == Format::raw ||
                   (settings.format == Format::wal2json && slot.plugin == "wal2json");
  Route route = (raw ? raw_route : decoding_route)(settings, slot, encoding);
  route.plugin = slot.plugin;
  require_labels(route, settings.labels);
  route.boundaries = plugin::boundaries_for(slot.plugin, route.options);
  if (route.boundaries.stamp_option) route.options.push_back(*route.boundaries.stamp_option);
  if (route.way == Way::untouched) return route;

  if (slot.two_phase && slot.plugin != "wal2json") {
    throw cannot(settings, "a two-phase slot", "Create the slot without --enable-two-phase.");
  }
  if (!route.boundaries.known()) {
    throw cannot(
        settings, "these options of the plugin",
        "walcat has to know where transactions end, so they cannot be streamed while open.");
  }
  route.boundaries.repeatable = true;
  return route;
}

std::vector<std::string_view> line_openings(Format format, const std::string& plugin) {
  if (format == Format::json) return {R"({"op":")"};
  if (format == Format::wal2json || plugin == "wal2json") {
    return {R"({"action":")",  R"({"change":[)",    R"({"xid":)",
            R"({"nextlsn":")", R"({"timestamp":")", R"({"origin":)"};
  }
  // Not COMMIT, which may be complete and confirmed, and lack only its newline.
  if (plugin == "test_decoding") return {"BEGIN", "table "};
  return {};
}

void require_repeatable(const Route& route) {
  if (route.boundaries.repeatable) return;
  const std::string_view why = route.boundaries.known()
                                   ? "it sends different bytes after a reconnect"
                                   : "walcat cannot tell where its transactions end";
  throw Error{
      ErrorKind::refused,
      fmt::format("--exactly-once cannot be used with plugin \"{}\"{}: {}", route.plugin,
                  plugin::boundaries_for(route.plugin, {}).repeatable ? " and these options" : "",
                  why),
      "It works with --format=json and --format=wal2json, with test_decoding without "
      "stream-changes, and with wal2json without include-transaction=false."};
}

}  // namespace walcat::stream
