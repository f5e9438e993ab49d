#include "walcat/format/debezium/options.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/format/debezium/text.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::format::debezium {
namespace {

/// Hints for the connector's options that this format lacks, by the prefix of the option's name.
/// The first match counts.
constexpr auto equivalents = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"database.hostname", "Use --host."},
    {"database.port", "Use --port."},
    {"database.user", "Use --username."},
    {"database.password", "Use PGPASSWORD, a password file or --password-command."},
    {"database.server.name", "Use -o topic.prefix."},
    {"database.", "Use --dbname, which also takes a connection string."},
    {"slot.name", "Use --slot."},
    {"slot.drop.on.stop", "Use --temporary."},
    {"slot.failover", "Use --enable-failover."},
    {"plugin.name", "Leave it out: this format always reads pgoutput."},
    {"publication.name", "Use --publication."},
    {"publication.autocreate.mode",
     "Leave it out. walcat creates a publication only with --create-publication."},
    {"table.include.list", "Use --table, which takes wildcards and no regular expressions."},
    {"table.exclude.list", "Use --exclude-table, which takes wildcards."},
    {"schema.include.list", "Use --table='SCHEMA.*'."},
    {"schema.exclude.list", "Use --exclude-table='SCHEMA.*'."},
    {"column.include.list", "Use --column."},
    {"column.exclude.list", "Use --exclude-column."},
    {"column.mask.", "walcat masks no columns, but --exclude-column leaves them out."},
    {"message.prefix.", "--op=insert,update,delete,truncate leaves out all logical messages."},
    {"snapshot.", "Use --snapshot with a new slot, or --backfill."},
    {"incremental.snapshot.", "Use --backfill and --backfill-rate."},
    {"signal.", "Use --backfill, and --reload to copy a table again."},
    {"heartbeat.", "Leave it out: walcat moves an idle slot on by itself."},
    {"status.update.interval.ms", "Use --status-interval."},
    {"exactly.once.", "Use --exactly-once."},
    {"bootstrap.servers", "Use --kafka."},
    {"producer.", "Use --kafka-option."},
    {"topic.creation.", "Create the topics beforehand, or let the broker create them."},
    {"topic.", "Use -o topic.prefix, or --topic."},
    {"key.converter.schemas.enable", "Use -o schemas.enable, with true, false, key or value."},
    {"value.converter.schemas.enable", "Use -o schemas.enable, with true, false, key or value."},
    {"key.converter.replace.null", "Use -o replace.null.with.default."},
    {"value.converter.replace.null", "Use -o replace.null.with.default."},
    {"key.converter", "walcat writes only JSON."},
    {"value.converter", "walcat writes only JSON."},
    {"transforms", "walcat has no transforms. --topic chooses the topics."},
    {"schema.name.adjustment.mode", "walcat has only its default, none."},
    {"field.name.adjustment.mode", "walcat has only its default, none."},
    {"money.fraction.digits", "Leave it out: walcat asks the server."},
    {"connector.class", "Leave it out."},
    {"tasks.max", "Leave it out. --jobs decodes a backlog in parallel."},
});

/// Never shows the value, which may be a password.
Error unknown_option(const std::string& name) {
  const auto* const found = std::ranges::find_if(
      equivalents, [&](const auto& entry) { return name.starts_with(entry.first); });
  return {ErrorKind::refused,
          fmt::format("--format=debezium has no option \"{}\"", printable(name)),
          std::string{found != equivalents.end() ? found->second : ""}};
}

/// Reads the value of one option.
class OptionReader {
 public:
  explicit OptionReader(const plugin::Option& option)
      : option_(option), name_(lower_case(trim(option.name))) {}

  const std::string& name() const { return name_; }
  std::string text() const { return std::string{trim(option_.value.value_or(""))}; }

  bool flag() const {
    if (const auto value = option_.boolean()) return *value;
    throw invalid("Give true or false.");
  }

  /// The value's place among the choices.
  template <typename Choice = std::size_t>
  Choice choice(std::initializer_list<std::string_view> choices) const {
    const auto* const found = std::ranges::find(choices, lower_case(text()));
    if (found == choices.end()) throw invalid(fmt::format("Give {}.", fmt::join(choices, " or ")));
    return static_cast<Choice>(std::distance(choices.begin(), found));
  }

  std::string topic_name() const {
    if (text().empty() || legal_topic(text()) != text())
      throw invalid("Use only letters, digits, hyphens, dots and underscores.");
    return text();
  }

  std::string operations() const {
    const std::string list = lower_case(text());
    std::string letters;
    if (list == "none") return letters;
    for (const std::string_view part : split(list, ',')) {
      const std::string_view op = trim(part);
      if (op.size() != 1 || !contains("cudt", op))
        throw invalid("Give none, or some of c, u, d and t with commas between them.");
      letters += op;
    }
    return letters;
  }

  std::string placeholder() const {
    constexpr std::string_view hex = "hex:";
    const std::string given = text();
    const auto bytes = given.starts_with(hex) ? value::from_hex(given.substr(hex.size())) : given;
    if (!bytes || bytes->empty()) throw invalid("Give a text, or hex: and pairs of hex digits.");
    return *bytes;
  }

  std::vector<Options::KeyColumn> key_columns() const {
    constexpr std::string_view hint =
        "Give SCHEMA.TABLE:COLUMN,COLUMN, with semicolons between tables. The names are regular "
        "expressions.";
    const std::string list = text();
    std::vector<Options::KeyColumn> patterns;
    for (const std::string_view entry : split(list, ';')) {
      if (trim(entry).empty()) continue;
      const auto parts = split(entry, ':');
      if (parts.size() != 2 || trim(parts[0]).empty() || trim(parts[1]).empty())
        throw invalid(hint);
      for (const std::string_view column : split(parts[1], ',')) {
        try {
          patterns.push_back(
              {fmt::format("{}:{}", trim(parts[0]), trim(column)),
               std::regex{fmt::format(R"((?:{})\.(?:{}))", trim(parts[0]), trim(column)),
                          std::regex::icase}});
        } catch (const std::regex_error&) {
          throw invalid(hint);
        }
      }
    }
    return patterns;
  }

 private:
  Error invalid(std::string_view hint) const {
    return {ErrorKind::refused,
            fmt::format(R"(invalid value "{}" for option "{}")", printable(text()), name_),
            std::string{hint}};
  }

  const plugin::Option& option_;
  std::string name_;
};

void set_schemas(Options& options, const OptionReader& option) {
  const std::string value = lower_case(option.text());
  const bool only_one = value == "key" || value == "value";
  options.key_schemas = only_one ? value == "key" : option.flag();
  options.value_schemas = only_one ? value == "value" : option.flag();
}

void set_option(Options& options, const OptionReader& option) {
  const std::string& name = option.name();
  if (name == "topic.prefix") {
    options.prefix = option.topic_name();
  } else if (name == "decimal.handling.mode") {
    options.decimals = option.choice<Options::Decimals>({"precise", "double", "string"});
  } else if (name == "time.precision.mode") {
    options.times =
        option.choice<Options::Times>({"adaptive", "adaptive_time_microseconds", "connect",
                                       "isostring", "microseconds", "nanoseconds"});
  } else if (name == "binary.handling.mode") {
    options.binary = option.choice<Options::Binary>({"bytes", "base64", "base64-url-safe", "hex"});
  } else if (name == "interval.handling.mode") {
    options.intervals_as_strings = option.choice({"numeric", "string"}) == 1;
  } else if (name == "hstore.handling.mode") {
    options.hstores_as_maps = option.choice({"json", "map"}) == 1;
  } else if (name == "include.unknown.datatypes") {
    options.unknown_types = option.flag();
  } else if (name == "tombstones.on.delete") {
    options.tombstones = option.flag();
  } else if (name == "skipped.operations") {
    options.skipped = option.operations();
  } else if (name == "unavailable.value.placeholder") {
    options.placeholder = option.placeholder();
  } else if (name == "provide.transaction.metadata") {
    options.transaction_metadata = option.flag();
  } else if (name == "message.key.columns") {
    options.key_columns = option.key_columns();
  } else if (name == "schemas.enable") {
    set_schemas(options, option);
  } else if (name == "replace.null.with.default") {
    options.defaults_replace_nulls = option.flag();
  } else {
    throw unknown_option(name);
  }
}

}  // namespace

Options Options::parse(const plugin::Options& given) {
  Options options;
  for (const plugin::Option& option : given) set_option(options, OptionReader{option});
  if (options.prefix.empty()) {
    throw Error{ErrorKind::refused, "--format=debezium needs -o topic.prefix=NAME",
                "The name begins those of all topics and schemas."};
  }
  return options;
}

}  // namespace walcat::format::debezium
