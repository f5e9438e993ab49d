#include "kafka/debezium_tables.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/programs.hpp"
#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

using SampleType = DebeziumTables::Type;

constexpr const char* own_types = R"(
  CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree; CREATE EXTENSION isn;
  CREATE SCHEMA other;
  CREATE TYPE mood AS ENUM ('sad', 'so so'); ALTER TYPE mood ADD VALUE 'ok' BEFORE 'sad';
  CREATE TYPE other.size AS ENUM ('s', 'm');
  CREATE TYPE pair AS (a int, b text);
  CREATE DOMAIN amount AS numeric(8, 3); CREATE DOMAIN price AS amount;
  CREATE DOMAIN moment AS timestamp(2); CREATE DOMAIN zoned AS timestamptz(1);
  CREATE DOMAIN numbers AS int[]; CREATE DOMAIN word AS varchar(9); CREATE DOMAIN tags AS hstore;
  CREATE PUBLICATION everything FOR ALL TABLES;)";

constexpr const char* fixed_tables = R"(
  CREATE TABLE keys (a text, b numeric(10, 2), c numeric, d bytea, e date, f time, g timestamp,
                     h timestamptz, i uuid, j float8, k bool, l interval, m int[], n mood,
                     PRIMARY KEY (n, a, b, c, d, e, f, g, h, i, j, k, l, m));
  CREATE TABLE computed (id serial PRIMARY KEY, a timestamptz NOT NULL DEFAULT now(),
                         b uuid DEFAULT gen_random_uuid(), c date NOT NULL DEFAULT CURRENT_DATE,
                         d text DEFAULT lower('A'), e int GENERATED ALWAYS AS IDENTITY,
                         f numeric(5, 1) DEFAULT random(), g jsonb DEFAULT to_jsonb(1),
                         h int DEFAULT 1 + 2, i bool DEFAULT true, j float8 DEFAULT -1.5,
                         k varchar(3) DEFAULT NULL, l time DEFAULT LOCALTIME);
  CREATE TABLE large (id int PRIMARY KEY, n int, a text, b bytea, c jsonb, d hstore, e text[],
                      f bytea[], g int[], h int8[], i date[], j uuid[], k xml, l float8[]);
  CREATE TABLE large_full (LIKE large); ALTER TABLE large_full REPLICA IDENTITY FULL;
  CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
  CREATE TABLE "parted $1" PARTITION OF parted DEFAULT;
  CREATE TABLE clustered (id int UNIQUE, n int UNIQUE); CLUSTER clustered USING clustered_n_key;
  CREATE TABLE zz_last (id int PRIMARY KEY);
  DO $$ DECLARE name text; BEGIN
    FOREACH name IN ARRAY '{a,b,c,d,e,f,g,h,i,j,k,l}'::text[] LOOP
      EXECUTE format('ALTER TABLE large ALTER %1$s SET STORAGE EXTERNAL;
                      ALTER TABLE large_full ALTER %1$s SET STORAGE EXTERNAL', name);
    END LOOP; END $$;)";

constexpr const char* fixed_changes = R"(
  INSERT INTO keys VALUES (E'a"\\\x1f\n\U0001F600é', -1.5, 100, '\xfbff', '2020-01-02', '01:02:03',
                           '2020-01-02 03:04:05.6', '2020-01-02 03:04:05+00', md5('a')::uuid, 1e10,
                           true, '1 day', '{1,2}', 'ok');
  UPDATE keys SET b = 0.07, j = 0.5; DELETE FROM keys;
  INSERT INTO computed DEFAULT VALUES; INSERT INTO computed (b, d) VALUES (NULL, NULL);
  DELETE FROM computed WHERE id = 1;
  INSERT INTO large SELECT 1, 1, v, v::bytea, to_jsonb(v), hstore('a', v), ARRAY[v], ARRAY[v::bytea],
                           array_fill(1, '{600}'), array_fill(1::int8, '{300}'),
                           array_fill('2020-01-01'::date, '{600}'),
                           array_fill(md5(v)::uuid, '{150}'), v::xml, array_fill(1.5::float8, '{300}')
                    FROM repeat('x', 2100) v;
  INSERT INTO large_full SELECT * FROM large;
  UPDATE large SET n = 2; UPDATE large SET id = 2; UPDATE large_full SET n = 2;
  INSERT INTO clustered VALUES (1, 2);
  INSERT INTO parted VALUES (1), (2); TRUNCATE parted, large_full;)";

Words sql_literals(const Words& texts) {
  Words quoted;
  for (const std::string& text : texts) quoted.push_back(enquote(text, '\''));
  return quoted;
}

std::vector<SampleType> scalar_types() {
  const auto q = sql_literals;
  const Words texts =
      q({"", "NULL", "a\"b\\c\t\x1f\x7f/", "é€😀", "{a, b}"}) + Words{"md5(random()::text)"};
  const Words floats{"1.5",    "'-0'",  "1e7",         "0.001",
                     "0.0001", "'NaN'", "'-Infinity'", "random() * 1000"};
  const Words decimals{"0", "-1.28", "1.5", "100", "round(((random() - 0.5) * 1e5)::numeric, 2)"};
  const Words times{"'01:02:03'", "'01:02:03.45'", "'00:00'::time + random() * interval '23 h'"};
  const Words moments{"'2020-01-02 03:04:05.6'", "'1969-12-31 23:59:59.999'",
                      "'1900-01-01'::timestamp + random() * interval '200 years'"};
  const Words extremes =
      q({"infinity", "-infinity", "0044-03-15 01:00 BC", "1500-01-01", "12345-01-01"});
  const Words documents = q({"null", R"({"a": [1, "\n"]})"});
  return {
      {"bool", {"true", "false"}},
      {"int2", {"0", "-32767"}},
      {"int4", {"7", "(random() * 2e9)::int"}},
      {"int8", q({"-9223372036854775808", "9007199254740993"})},
      {"oid", {"0", "4294967295"}},
      {"float4", floats},
      {"float8", floats + Words{"1e300", "0.30000000000000004"}},
      {"numeric",
       decimals + Words{"0.000", "-123456789012345678901234567890.123456789", "128", "-128"}},
      {"numeric(10, 2)", decimals},
      {"numeric(5)", {"12", "-32768"}},
      {"numeric(40, 20)", decimals},
      {"money", {"12.5", "-1234.56", "0.01"}, {"'-92233720368547758.07'"}},
      {"text", texts},
      {"varchar(40)", texts},
      {"char(3)", q({"a", ""})},
      {"\"char\"", q({"a", "\""})},
      {"bytea", q({"", "\\xfbff00"}) + Words{"sha256(random()::text::bytea)"}},
      {"bit(1)", {"B'0'", "B'1'"}},
      {"bit(10)", {"B'0000000011'", "B'0000000000'", "B'1000000001'"}},
      {"varbit", {"B'10'", "B'0010'", "B'100000000'"}},
      {"date", moments, extremes},
      {"time", times},
      {"time(0)", times},
      {"time(3)", times},
      {"timetz", q({"01:02:03.4567+05:30", "23:02:00-02"})},
      {"timestamp", moments, extremes},
      {"timestamp(0)", moments, extremes},
      {"timestamp(3)", moments},
      {"timestamptz", moments, extremes},
      {"timestamptz(0)", moments},
      {"timestamptz(2)", moments},
      {"interval", q({"1 year 2 mons -3 days 04:05:06.789", "-00:00:01.000001", "0"}) +
                       Words{"(random() - 0.5) * interval '90 years 1000 h'"}},
      {"json", documents},
      {"jsonb", documents},
      {"xml", q({"<a b=\"c\"/>"})},
      {"uuid", q({"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"})},
      {"inet", q({"::1", "10.0.0.1/8"})},
      {"cidr", q({"1.2.3.0/24"})},
      {"macaddr", q({"08:00:2b:01:02:03"})},
      {"macaddr8", q({"08:00:2b:01:02:03:04:05"})},
      {"int4range", q({"[1,2)", "empty"})},
      {"int8range", q({"[1,)"})},
      {"numrange", q({"[1.0,2)"})},
      {"daterange", q({"[2020-01-01,)"})},
      {"tsrange", q({"[2020-01-01,)"})},
      {"tstzrange", q({"[2020-01-01 00:00+00,)"})},
      {"point", q({"(1.5,-2)", "(0,1e30)"})},
      {"tsvector", q({"a:1 b"})},
      {"hstore", q({"", R"(a=>NULL, b=>"x\"y😀")"})},
      {"citext", texts},
      {"ltree", q({"a.b"})},
      {"isbn", q({"978-0-393-04002-9"})},
      {"mood", q({"ok", "so so"})},
      {"other.size", q({"s", "m"})},
      // Debezium does not know these.
      {"box", q({"(1,1),(0,0.5)"})},
      {"line", q({"{1,2,3}"})},
      {"lseg", q({"[(0,0),(1,1)]"})},
      {"path", q({"[(0,0),(1,1e10)]"})},
      {"polygon", q({"((0,0),(1,1),(1,0))"})},
      {"circle", q({"<(0,0),1>"})},
      {"int4multirange", q({"{[1,2)}"})},
      {"tsquery", q({"a & b"})},
      {"pg_lsn", q({"1/2"})},
      {"xid", q({"5"})},
      {"tid", q({"(1,2)"})},
      {"regtype", q({"int4"})},
      {"jsonpath", q({"$.a"})},
      {"pair", q({"(1,a)"})},
  };
}

std::vector<SampleType> sample_types() {
  std::vector<SampleType> all = scalar_types();
  const Words without_arrays{"money", "xml", "interval", "point", "bit(1)", "bit(10)", "varbit"};
  for (const SampleType& element : scalar_types()) {
    if (std::ranges::count(without_arrays, element.name) != 0) continue;
    const auto cast = [&](const std::string& value) {
      return fmt::format("({})::{}", value, element.name);
    };
    Words arrays{"'{}'"};
    for (const std::string& value : element.values)
      arrays.push_back(fmt::format("ARRAY[{}, {}]", cast(value), cast(element.values.front())));
    if (element.name.starts_with("int") && !contains(element.name, "multi"))
      arrays.emplace_back("'{NULL}'");
    all.push_back({element.name + "[]", arrays});
  }
  all.insert(all.end(), {{"amount", {"1.5"}},
                         {"price", {"-2.125"}},
                         {"moment", {"'2020-01-02 03:04:05.6'"}},
                         {"zoned", {"'2020-01-02 03:04:05.6'"}},
                         {"numbers", {"'{1,2}'"}},
                         {"word", {"'a'"}},
                         {"tags", {"'a=>b'"}}});
  return all;
}

}  // namespace

DebeziumTables::DebeziumTables(Cluster& db)
    : db_(db), random_(static_cast<unsigned>(setting("WALCAT_SEED", 1))) {
  db.sql(own_types);
  db.sql(fixed_tables);
  db.sql(fmt::format("SELECT setseed(0.{})", below(1000)));
  std::vector<Type> types = sample_types();
  std::ranges::shuffle(types, random_);
  constexpr std::size_t width = 18;
  for (std::size_t at = 0; at < types.size(); at += width)
    create_table(at / width, std::span{types}.subspan(at, std::min(width, types.size() - at)));
}

void DebeziumTables::create_table(std::size_t number, std::span<const Type> types) {
  Table& table = tables_.emplace_back();
  table.name = fmt::format("{}.t{}", number % 2 == 0 ? "public" : "other", number);
  std::string columns = "id int NOT NULL, part text NOT NULL";
  for (const Type& type : types) {
    std::string name = "of " + type.name;
    std::erase(name, '"');
    const Column& column = table.columns.emplace_back(enquote(name, '"'), type, below(2) == 0);
    columns += fmt::format(", {} {}{}", column.name, type.name, column.not_null ? " NOT NULL" : "");
    const std::string& value = type.values[below(type.values.size())];
    if (below(2) == 0 && !contains(value, "random()")) columns += " DEFAULT " + value;
  }
  const Words keys{
      "ALTER TABLE {0} ADD PRIMARY KEY (id)",
      "ALTER TABLE {0} ADD PRIMARY KEY (part, id)",
      "ALTER TABLE {0} ADD PRIMARY KEY (id), REPLICA IDENTITY FULL",
      "ALTER TABLE {0} REPLICA IDENTITY FULL",
      "ALTER TABLE {0} ADD UNIQUE (part, id), REPLICA IDENTITY FULL",
      "CREATE UNIQUE INDEX u{1} ON {0} (id); ALTER TABLE {0} REPLICA IDENTITY USING INDEX u{1}"};
  db_.sql(fmt::format("CREATE TABLE {} ({})", table.name, columns));
  db_.sql(fmt::format(fmt::runtime(keys[number % keys.size()]), table.name, number));
}

std::string DebeziumTables::values_of(const Table& table, bool allows_extremes) {
  Words values;
  for (const auto& [name, type, not_null] : table.columns) {
    const Words choices = allows_extremes ? type.values + type.extremes : type.values;
    const bool is_null = !not_null && below(5) == 0;
    values.push_back(
        fmt::format("({})::{}", is_null ? "NULL" : choices[below(choices.size())], type.name));
  }
  return fmt::to_string(fmt::join(values, ", "));
}

// Rows from the number 100 on have the extreme values.
void DebeziumTables::change() {
  for (const Table& table : tables_) {
    Words rows;
    for (const int id : {1, 2, 3, 4, 5, 6, 101, 102, 103, 104, 105, 106})
      rows.push_back(fmt::format("({}, 'p', {})", id, values_of(table, id > 100)));
    Words names;
    for (const Column& column : table.columns) names.push_back(column.name);
    db_.sql(fmt::format("INSERT INTO {} VALUES {}", table.name, fmt::join(rows, ", ")));
    db_.sql(fmt::format(
        "UPDATE {0} SET ({1}) = ROW({2}) WHERE id = 1; UPDATE {0} SET id = 7 WHERE id = 2; "
        "DELETE FROM {0} WHERE id IN (3, 101)",
        table.name, fmt::join(names, ", "), values_of(table, /*allows_extremes=*/false)));
  }
  db_.sql(fixed_changes);
  db_.sql("TRUNCATE computed");
  db_.sql(R"(SELECT pg_logical_emit_message(false, 'alone', '\xfbff'::bytea))");
  db_.sql("SELECT pg_logical_emit_message(true, 'inside', 'é'); INSERT INTO parted VALUES (3)");
}

void DebeziumTables::prepare_for_snapshot() {
  for (const Table& table : tables_)
    db_.sql(fmt::format("DELETE FROM {} WHERE id > 100", table.name));
}

void DebeziumTables::end() { db_.sql("INSERT INTO zz_last VALUES (1); UPDATE zz_last SET id = 1"); }

}  // namespace walcat::test
