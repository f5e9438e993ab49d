#include "support/random_tables.hpp"

#include <fmt/format.h>

#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

std::string literal(std::string_view text) { return enquote(text, '\''); }

Words literals(const Words& texts) {
  Words quoted;
  for (const std::string& text : texts) quoted.push_back(literal(text));
  return quoted;
}

}  // namespace

RandomTables::RandomTables(Cluster& db, int count, OwnTypes own)
    : db_(db), state_(static_cast<std::uint64_t>(setting("WALCAT_SEED", 1))) {
  db.sql(
      R"(CREATE SCHEMA "odd ""schema"".x"; CREATE TYPE "mood]:" AS ENUM ('so so', 'it''s "ok"'))");
  const std::vector<Type> all = types(own);
  std::size_t next_type = 0;
  for (int number = 0; number < count; ++number) {
    Table& table = tables_.emplace_back();
    table.name = (below(2) == 0 ? R"("odd ""schema"".x".)" : "public.") +
                 enquote(fmt::format("t{}{}", number, awkward_text()), '"');
    std::string columns = "id int PRIMARY KEY";
    // Every type gets a turn.
    for (std::size_t left = (all.size() / static_cast<std::size_t>(count)) + 1 + below(4); left > 0;
         --left) {
      table.column_names.push_back(enquote(fmt::format("c{}{}", left, awkward_text()), '"'));
      const Type& type = table.column_types.emplace_back(all[next_type++ % all.size()]);
      columns += fmt::format(", {} {}", table.column_names.back(), type.name);
    }
    db.sql(fmt::format("CREATE TABLE {} ({})", table.name, columns));
    if (below(3) == 0) db.sql(fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL", table.name));
  }
}

std::vector<RandomTables::Type> RandomTables::types(OwnTypes own) {
  const Words specials{"NaN", "Infinity", "-Infinity"};
  const Words moments{"2026-01-02 03:04:05.678901",
                      "1999-12-31 23:59:59",
                      "0044-03-15 12:00:00 BC",
                      "12345-06-07 08:09:10.5",
                      "infinity",
                      "-infinity"};
  const Words documents{
      "null",  R"("a\nb")",
      "1e400", "[]",
      "0.10",  "{\n\t\"a b\" : [1, 2.50, {\"\\\"\": \"\\\\\"}],\r\n \"\\ud83d\\ude00\": true}"};
  Words texts{"''", "'NULL'", "'null'", "'unchanged-toast-datum'"};
  for (int more = 0; more < 12; ++more) texts.push_back(literal(awkward_text()));

  std::vector<Type> all{
      {"bool", {"true", "false"}},
      {"int2", literals({"0", "-32768"})},
      {"int4", {"7", "2147483647"}},
      {"int8", literals({"-9223372036854775808", "9007199254740993"})},
      {"float4", literals(specials + Words{"0.1", "-0", "3.4e38", "1e-40"})},
      {"float8", literals(specials + Words{"0.30000000000000004", "1e300", "-5e-324"})},
      {"numeric", literals({"NaN", "0.000", "-123456789012345678901234567890.123456789", "1e100"})},
      {"numeric(7, 2)", {"1.5", "-0.01"}},
      {"oid", {"0", "4294967295"}},
      {"money", {"12.5", "'-1000000'"}},
      {"text", texts},
      {"varchar(80)", texts},
      {"char(30)", {"'a'", "''"}},
      {"name", {"'a b'"}},
      {"\"char\"", {"'a'", "'\"'"}},
      {"bytea", {"''", "'\\x00ff5c27'"}},
      {"bit(3)", {"B'101'"}},
      {"varbit", {"B''", "B'1'"}},
      {"date", literals({"2026-01-02", "0001-01-01 BC", "infinity"})},
      {"time", literals({"24:00", "01:02:03.5"})},
      {"timetz", literals({"01:02:03+05:30", "01:02:03+00"})},
      {"timestamp", literals(moments)},
      {"timestamptz", literals(moments + Words{"2026-06-01 00:00+05:45"})},
      {"interval", literals({"1 year 2 days -03:04:05.6", "0"})},
      {"json", literals(documents)},
      {"jsonb", literals(documents)},
      {"uuid", {"md5('a')"}},
      {"inet", literals({"::1", "10.0.0.1/8"})},
      {"point", {"'(1.5,0.1)'"}},
      {"box", {"'(1,2),(3,4)'"}},
      {"tsvector", {"'a:1 it''''s'"}},
      {"tstzrange", literals({"empty", "[2026-01-01,)"})},
      {"int2vector", literals({"", "1 2"})},
      {"oidvector", literals({"3 4"})},
      {"pg_lsn", {"'1/A'"}},
  };
  for (const Type& element : std::vector{all}) {
    if (element.name.ends_with("vector") && element.name != "tsvector") continue;
    all.push_back(array_of(element));
  }
  for (std::size_t index = 0, size = all.size(); own != OwnTypes::none && index < size;
       index += 3) {
    db_.sql(fmt::format("CREATE DOMAIN \"D{}\" AS {}", index, all[index].name));
    all.push_back({fmt::format("\"D{}\"", index), all[index].values});
  }
  all.push_back({"\"mood]:\"", literals({"so so", "it's \"ok\""})});
  if (own == OwnTypes::nested) add_nested_types(all);
  for (std::size_t left = all.size(); left > 1; --left) std::swap(all[left - 1], all[below(left)]);
  return all;
}

RandomTables::Type RandomTables::array_of(const Type& element) {
  Type array{element.name + "[]", {"'{}'", "'[0:0]={NULL}'"}};
  for (int more = 0; more < 6; ++more) {
    array.values.push_back(fmt::format(
        more % 2 == 0 ? fmt::runtime("ARRAY[{}, {}]") : fmt::runtime("ARRAY[[{}], [{}]]"),
        value_of(element), value_of(element)));
  }
  return array;
}

void RandomTables::add_nested_types(std::vector<Type>& all) {
  db_.sql("CREATE EXTENSION hstore; CREATE TYPE nothing AS (); CREATE DOMAIN boxes AS box");
  Type hstore{"hstore", {"''", "'a=>NULL, b=>\"NULL\"'"}};
  for (int more = 0; more < 6; ++more)
    hstore.values.push_back(
        fmt::format("hstore({}, {})", literal(awkward_text()), literal(awkward_text())));
  std::vector<Type> own{all.back(), all[all.size() - 2],    all[all.size() - 9],
                        hstore,     {"nothing", {"ROW()"}}, {"boxes", {"'(1,2),(3,4)'"}}};
  for (int number = 0; number < 10; ++number) {
    const std::vector fields{own[below(own.size())], all[below(all.size())],
                             all[below(all.size())]};
    Type row{fmt::format("\"R{}\"", number)};
    db_.sql(fmt::format(
        "CREATE TYPE {0} AS (a {1}, gone int, {2} {3}, c {4}); ALTER TYPE {0} DROP ATTRIBUTE gone",
        row.name, fields[0].name, enquote(fmt::format("b{}", awkward_text()), '"'), fields[1].name,
        fields[2].name));
    for (int more = 0; more < 4; ++more)
      row.values.push_back(fmt::format("ROW({}, {}, {})", value_of(fields[0]), value_of(fields[1]),
                                       value_of(fields[2])));
    own.push_back(row);
  }
  for (const Type& type : own) {
    all.push_back(type);
    all.push_back(array_of(type));
  }
}

// The same on every standard library, unlike the distributions in <random>.
std::size_t RandomTables::below(std::size_t limit) {
  state_ = (state_ * 6364136223846793005U) + 1442695040888963407U;
  return (state_ >> 33U) % limit;
}

std::string RandomTables::awkward_text() {
  const Words pieces{"",  "a",  "Z", " ", "'", "\"", "\\", "\n", "\t", "\x01",
                     "é", "😀", ",", ".", "{", "}",  "[",  "]:", ": ", " new-tuple:"};
  std::string text;
  for (std::size_t left = below(5); left > 0; --left) text += pieces[below(pieces.size())];
  return text;
}

std::string RandomTables::value_of(const Type& type) {
  const std::string value = below(8) == 0 ? "NULL" : type.values[below(type.values.size())];
  return fmt::format("({})::{}", value, type.name);
}

void RandomTables::insert(int rows_each) {
  for (const Table& table : tables_) {
    Words rows;
    for (int row = 0; row < rows_each; ++row) {
      std::string values = std::to_string(++next_id_);
      for (const Type& type : table.column_types) values += ", " + value_of(type);
      rows.push_back("(" + values + ")");
    }
    db_.sql(fmt::format("INSERT INTO {} VALUES {}", table.name, fmt::join(rows, ", ")));
  }
}

void RandomTables::alter_rows() {
  for (const Table& table : tables_) {
    const std::size_t column = below(table.column_names.size());
    db_.sql(fmt::format(
        "UPDATE {0} SET {1} = {2} WHERE id % 2 = 0; UPDATE {0} SET id = -id WHERE id % 5 = 0;"
        "DELETE FROM {0} WHERE id % 7 = 0",
        table.name, table.column_names[column], value_of(table.column_types[column])));
  }
}

std::string RandomTables::compare(const std::string& lines, bool as_text) {
  Words selects;
  for (const Table& table : tables_) {
    Words texts{"id::text"};
    // A cast to text is not always the type's own text, and IS NULL looks inside a composite.
    for (const std::string& column : table.column_names)
      texts.push_back(
          fmt::format("CASE WHEN num_nulls({0}) = 0 THEN format('%s', {0}) END AS {0}", column));
    const std::string rows =
        as_text ? fmt::format("(SELECT {} FROM {})", fmt::join(texts, ", "), table.name)
                : table.name;
    selects.push_back(fmt::format("SELECT {}::regclass AS rel, to_jsonb(x) AS j FROM {} x",
                                  literal(table.name), rows));
  }
  Sql sql{db_.conninfo()};
  sql("SET TimeZone = GMT; SET DateStyle = ISO; SET IntervalStyle = postgres; SET "
      "extra_float_digits = 3;"
      "SET bytea_output = hex");
  return sql(fmt::format(
      "WITH lines AS (SELECT l::jsonb FROM unnest(string_to_array(rtrim({}, E'\\n'), E'\\n')) l),"
      " ours AS (SELECT format('%I.%I', l->>'schema', l->>'table')::regclass AS rel, l->'new' AS j"
      "          FROM lines WHERE l ? 'new'), theirs AS ({})"
      "SELECT concat('expected ', t.j, E'\\n     got ', o.j) FROM theirs t"
      " FULL JOIN ours o ON o.j->'id' = t.j->'id' WHERE (o.rel, o.j) IS DISTINCT FROM (t.rel, t.j)",
      literal(lines), fmt::join(selects, " UNION ALL ")));
}

}  // namespace walcat::test
