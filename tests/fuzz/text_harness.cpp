#include "fuzz/harness.hpp"
#include "fuzz/memory_states.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/units.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/cli/config_syntax.hpp"
#include "walcat/cli/option_values.hpp"
#include "walcat/format/debezium/converter.hpp"
#include "walcat/format/json_value.hpp"
#include "walcat/pg/replication/frames.hpp"
#include "walcat/pg/replication/opengauss.hpp"
#include "walcat/source/backfill/reload.hpp"
#include "walcat/source/backfill/table_states.hpp"
#include "walcat/source/snapshot/copy_text.hpp"
#include "walcat/target/duckdb/type.hpp"
#include "walcat/target/stored.hpp"

namespace walcat::test {
namespace {

namespace debezium = format::debezium;

/// Runs a parser, which may reject its input with an error of this kind and in no other way.
void allowing(ErrorKind kind, const std::invocable auto& parse) {
  try {
    parse();
  } catch (const Error& error) {
    if (error.kind() != kind) throw;
  }
}

void parse_from_server(std::string_view text) {
  for (const pg::Dialect dialect : {pg::Dialect::postgresql, pg::Dialect::opengauss})
    allowing(ErrorKind::protocol, [&] { pg::parse_frame(text, dialect); });
  allowing(ErrorKind::refused, [&] {
    pg::opengauss::require_streamable("mppdb_decoding", {},
                                      pg::opengauss::parse_default_options(text));
  });
  allowing(ErrorKind::protocol, [&] {
    const change::Table table{.columns = std::vector<change::Column>(3)};
    change::Row row;
    std::string unescaped;
    source::snapshot::read_copy_line(text, table, row, unescaped);
  });
  allowing(ErrorKind::protocol, [&] { catalog::Visibility::parse(std::string{text}); });
  // Or every text would log a warning.
  if (text.starts_with(R"({"slot":"s",)"))
    source::backfill::read_reload(
        {.transactional = true, .content = text, .prefix = "walcat.reload"}, "s");
}

void parse_from_user(const std::string& text) {
  allowing(ErrorKind::refused, [&] { cli::parse_config_line(text); });
  allowing(ErrorKind::refused, [&] {
    debezium::Options::parse(pg::opengauss::parse_default_options("topic.prefix=p," + text));
  });
  for (const Pattern& pattern : Pattern::parse_list(text, 3)) pattern.matches({"s", "t", "c"});
  const cli::OptionValue given{"--option", text};
  std::vector<change::Mask> masks;
  allowing(ErrorKind::refused, [&] { cli::add_mask(given, masks); });
  allowing(ErrorKind::refused, [&] { cli::destination(given); });
  allowing(ErrorKind::refused, [&] { cli::vouched_key(given); });
  allowing(ErrorKind::refused, [&] { cli::topic(given); });
  allowing(ErrorKind::refused, [&] { cli::retention(given); });
  allowing(ErrorKind::refused, [&] { cli::listen_address(given); });
  parse_size(text);
  parse_duration(text);
}

/// The text is a state's name, a space, and the state.
void parse_stored(const std::string& text) {
  const std::size_t space = std::min(text.find(' '), text.size());
  MemoryStates store;
  store.set_state(text.substr(0, space), text.substr(space));
  report::Meter meter;
  catalog::Catalog catalog;
  allowing(ErrorKind::refused, [&] { change::restore_histories(store.states(), catalog); });
  allowing(ErrorKind::refused, [&] { const source::backfill::TableStates loaded{store, meter}; });
}

void parse_for_targets(const std::string& text) {
  try {
    target::decode_record(text);
  } catch (const nlohmann::json::exception&) {
    // That is how it says that the record is damaged.
    allowing(ErrorKind::refused, [&] { target::decode_contents({1, text, {}, {}}, "s"); });
  }
  const target::Definition table{.oid = 1, .columns = {{.number = 1, .name = "c"}}};
  target::condition_for({2}, {{2, {1, 1, text}}}, table);

  using target::duckdb::Type;
  Type::named(text).includes(Type::of({.base_type = text}));
  for (const std::string name : {"BOOLEAN", "INTEGER", "FLOAT", "DOUBLE", "DECIMAL(5,2)", "DATE",
                                 "TIME", "TIMESTAMP", "UUID", "BLOB", "JSON", "VARCHAR"}) {
    for (const Type& type : {Type::named(name), Type::named(name + "[]")}) {
      std::string out;
      std::ignore = type.import(text, out);
      if (type.has_floats()) type.respell(text);
      if (!type.is_list) type.to_source(text);
    }
  }
}

std::string convert_for_debezium(std::string_view text, const debezium::Options& options,
                                 debezium::ColumnType type) {
  using Kind = debezium::ColumnType::Kind;
  std::string all;
  debezium::Converter converter{options, debezium::Converter::Style::json};
  for (int kind = 0; kind <= static_cast<int>(Kind::unknown); ++kind) {
    type.kind = static_cast<Kind>(kind);
    if (type.kind == Kind::money) type.scale = type.scale.value_or(2);
    std::string out;
    converter.append(out, type, text);
    require_json(out);
    all += out;
  }
  return all;
}

std::string convert_for_debezium(std::string_view text) {
  using debezium::Options;
  using Unit = debezium::ColumnType::Unit;
  const Options as_strings{.decimals = Options::Decimals::as_string,
                           .times = Options::Times::isostring,
                           .binary = Options::Binary::hex,
                           .intervals_as_strings = true,
                           .hstores_as_maps = true};
  const Options as_doubles{.decimals = Options::Decimals::as_double};
  return convert_for_debezium(text, {}, {}) +
         convert_for_debezium(text, {}, {.modifier = 9, .scale = 3, .is_array = true}) +
         convert_for_debezium(text, as_strings, {.money_digits = 2, .unit = Unit::iso_text}) +
         convert_for_debezium(text, as_doubles, {.modifier = 1, .unit = Unit::nanoseconds}) +
         convert_for_debezium(text, {}, {.scale = 0, .unit = Unit::milliseconds});
}

std::string convert_for_json(std::string_view text) {
  using value::Structure;
  using enum Structure::Kind;
  const auto make_row = [] {
    Structure row{.kind = composite};
    row.parts.push_back({.type = {value::Type::Kind::number}, .field_name = "n"});
    row.parts.push_back({.type = {value::Type::Kind::timestamptz, true}, .field_name = "t"});
    row.parts.push_back({.kind = hstore, .field_name = "h"});
    return row;
  };
  const auto convert = [&](Structure structure) {
    const change::Column column{.structure = std::make_shared<Structure>(std::move(structure))};
    std::string out;
    format::ValueWriter{change::Values::json, false}.append(out, column, text);
    return out;
  };
  Structure rows{.kind = array};
  rows.parts.push_back(make_row());
  // The writer trusts an array's braces, and checks the other two.
  const std::string row = convert(make_row());
  const std::string pairs = convert({.kind = hstore});
  require_json(row);
  require_json(pairs);
  return convert(std::move(rows)) + row + pairs;
}

}  // namespace

std::string run_text_parsers(std::string_view input) {
  std::string all;
  for_each_message(input, [&](std::size_t /*offset*/, std::string_view text) {
    parse_from_server(text);
    parse_from_user(std::string{text});
    parse_stored(std::string{text});
    const std::string value = Encoding{}.to_utf8(text);
    parse_for_targets(value);
    // No value's text has a NUL, which the JSON library would take for the end.
    all += convert_for_debezium(value) + convert_for_json(value.substr(0, value.find('\0')));
  });
  return all;
}

}  // namespace walcat::test
