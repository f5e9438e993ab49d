#include "support/sequence_target.hpp"

#include <fmt/format.h>

#include "walcat/base/text.hpp"

namespace walcat::test {

SequenceTarget::SequenceTarget(const std::string& bin)
    : db_({.bin = bin, .settings = "timezone = UTC\njit = off\nwal_init_zero = off"}) {
  db_.sql(read_file(source_dir() + "/tests/support/sequence_tables.sql"));
}

std::string SequenceTarget::url() const {
  return fmt::format("postgresql://postgres@{}:{}/postgres", db_.host(), test_port);
}

bool SequenceTarget::create_missing_type(const std::string& error) {
  if (!contains(error, "lacks type") || !contains(error, ".word")) return false;
  const std::string_view schema = split(split(error, '"').at(1), '.').front();
  db_.sql(fmt::format(R"(
    CREATE SCHEMA IF NOT EXISTS {0}; CREATE TYPE {0}.word;
    CREATE FUNCTION {0}.word_in(cstring) RETURNS {0}.word LANGUAGE internal STRICT AS 'textin';
    CREATE FUNCTION {0}.word_out({0}.word) RETURNS cstring LANGUAGE internal STRICT AS 'textout';
    CREATE TYPE {0}.word (INPUT = {0}.word_in, OUTPUT = {0}.word_out, LIKE = text))",
                      schema));
  return true;
}

std::map<std::string, nlohmann::json> SequenceTarget::tables() {
  std::map<std::string, nlohmann::json> tables;
  for (const std::string& text : db_.session().column(R"(
      SELECT jsonb_build_object('name', schema_name || '.' || table_name, 'state', state,
        'definition', judging.definition_of(oid), 'rows', judging.rows_of(oid, ARRAY(
          SELECT attname FROM pg_attribute WHERE attrelid = oid AND attnum > 0 AND NOT attisdropped),
          'true'))
      FROM walcat.tables, to_regclass(schema_name || '.' || table_name) oid
      WHERE schema_name <> 'anchors')")) {
    auto table = nlohmann::json::parse(text);
    const std::string name = table.at("name");
    tables[name] = std::move(table);
  }
  return tables;
}

std::string SequenceTarget::own_rows() {
  return db_.sql(R"(
    SELECT string_agg(line, E'\n') FROM (
      SELECT t::text FROM walcat.tables t UNION ALL SELECT s::text FROM walcat.states s UNION ALL
      SELECT f::text FROM walcat.feeds f UNION ALL
      SELECT 'side table ' || tablename FROM pg_tables
      WHERE schemaname = 'walcat' AND tablename LIKE 'copy%') lines (line))");
}

}  // namespace walcat::test
