#include "support/sequence_target.hpp"

#include <fmt/format.h>

#include "support/cluster.hpp"
#include "support/programs.hpp"
#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

class PostgresqlTarget final : public SequenceTarget {
 public:
  explicit PostgresqlTarget(const std::string& bin)
      : db_({.bin = bin, .settings = "timezone = UTC\njit = off\nwal_init_zero = off"}) {
    db_.sql(read_file(source_dir() + "/tests/support/sequence_tables.sql"));
  }

  std::string address() const override {
    return fmt::format("postgresql://postgres@{}:{}/postgres", db_.host(), test_port);
  }

  bool create_missing_type(const std::string& error) override {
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

  std::map<std::string, nlohmann::json> tables() override {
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

  std::string own_rows() override {
    return db_.sql(R"(
    SELECT string_agg(line, E'\n') FROM (
      SELECT t::text FROM walcat.tables t UNION ALL SELECT s::text FROM walcat.states s UNION ALL
      SELECT f::text FROM walcat.feeds f UNION ALL
      SELECT 'side table ' || tablename FROM pg_tables
      WHERE schemaname = 'walcat' AND tablename LIKE 'copy%') lines (line))");
  }

 private:
  Cluster db_;
};

// Makes a query for each table. The sequences have no values that DuckDB prints in its own way,
// apart from lists and the zeros at the end of a float.
constexpr const char* queries_of_rows = R"sql(
  SELECT format('SELECT json_object(''name'', ''{0}.{1}'', ''state'', ''{2}'', ''rows'', '
                || 'coalesce(list(json_object({3})), [])) FROM w."{0}"."{1}";', schema_name, table_name, state,
    string_agg(format('''{0}'', ' || CASE
      WHEN data_type LIKE '%]' THEN 'printed_list("{0}")'
      WHEN data_type IN ('FLOAT', 'DOUBLE') THEN 'regexp_replace("{0}"::VARCHAR, ''\.0$'', '''')'
      WHEN data_type = 'BOOLEAN' THEN 'left("{0}"::VARCHAR, 1)' ELSE '"{0}"::VARCHAR' END, column_name), ', '))
  FROM walcat.tables JOIN duckdb_columns() USING (schema_name, table_name)
  WHERE database_name = 'w' AND schema_name <> 'anchors' GROUP BY schema_name, table_name, state)sql";

constexpr const char* printed_list = R"sql(
  CREATE TEMP MACRO printed_list(l) AS '{' || array_to_string(list_transform(l::VARCHAR[], lambda e: CASE
    WHEN e IS NULL THEN 'NULL' WHEN regexp_matches(e, '^$|[ ,{}"\\]')
    THEN '"' || regexp_replace(e, '["\\]', '\\\0', 'g') || '"' ELSE e END), ',') || '}';)sql";

class WarehouseTarget final : public SequenceTarget {
 public:
  explicit WarehouseTarget(Warehouse::Kind kind) : warehouse_(kind) {}

  std::string address() const override { return warehouse_.address(); }

  std::map<std::string, nlohmann::json> tables() override {
    std::map<std::string, nlohmann::json> tables;
    const std::string lines = warehouse_(printed_list + warehouse_(queries_of_rows));
    for (const std::string_view line : split(lines, '\n')) {
      auto table = nlohmann::json::parse(line);
      const std::string name = table.at("name");
      tables[name] = std::move(table);
    }
    return tables;
  }

  std::string own_rows() override {
    return warehouse_(
               "FROM walcat.tables; FROM walcat.states; FROM walcat.feeds; SELECT 'side table ' || "
               "table_name "
               "FROM duckdb_tables() WHERE schema_name = 'walcat' AND table_name LIKE 'copy%'") +
           read_file(warehouse_.path() + ".s.walcat");
  }

 private:
  Warehouse warehouse_;
};

}  // namespace

std::unique_ptr<SequenceTarget> postgresql_target(const std::string& bin) {
  return std::make_unique<PostgresqlTarget>(bin);
}

std::unique_ptr<SequenceTarget> warehouse_target(Warehouse::Kind kind) {
  return std::make_unique<WarehouseTarget>(kind);
}

}  // namespace walcat::test
