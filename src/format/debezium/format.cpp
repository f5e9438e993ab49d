#include "walcat/format/debezium/format.hpp"

#include <array>
#include <functional>

#include "walcat/format/debezium/formatter.hpp"
#include "walcat/format/debezium/layout.hpp"
#include "walcat/format/debezium/options.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::format::debezium {
namespace {

constexpr auto value_prefixes = std::to_array<std::string_view>(
    {R"({"schema":{)", R"({"before":)", R"({"op":"m")", R"({"status":")"});

class Debezium final : public Format {
 public:
  Traits traits() const override {
    return {.takes_options = true,
            .needs_descriptions = true,
            .splits_key_changes = true,
            .plugin_hint = "Create the slot with --publication=NAME.",
            .line_prefixes = value_prefixes,
            .backfill_lines = {.prefixes = value_prefixes, .near_end = R"(,"op":"r","ts_ms":)"}};
  }

  OptionEffects effects_of(const plugin::Options& given) const override {
    const auto is_wanted = [](const std::string& /*schema*/, const std::string& name) {
      return name != ignored_table;
    };
    return {.wants_table = is_wanted,
            .topic_of = std::bind_front(table_topic, Options::parse(given).prefix)};
  }

  std::string session_settings(bool local) const override { return value::standard_styles(local); }

  change::TableNeeds needs(const Settings& /*settings*/) const override {
    return {.keys = true,
            .primary_keys = true,
            .relation = true,
            .type_names = true,
            .defaults = true,
            .standard_styles = true};
  }

  std::unique_ptr<change::Formatter> formatter(const Settings& settings,
                                               const change::Context& context,
                                               RecordWriter& out) const override {
    return make_formatter(settings, context, out);
  }
};

}  // namespace

const Format& format() {
  static const Debezium instance;
  return instance;
}

}  // namespace walcat::format::debezium
