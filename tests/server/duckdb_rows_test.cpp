// Rows and values in a DuckDB file and in a DuckLake.
#include "support/random_tables.hpp"
#include "support/warehouse_test.hpp"

namespace walcat::test {
namespace {

// Makes a query for each table, whose rows have each value's type and DuckDB's own text for it.
constexpr const char* exporting_queries = R"sql(
  CREATE TEMP MACRO quoted(text, mark) AS mark || replace(text, mark, mark || mark) || mark;
  CREATE TEMP MACRO printed(value, type) AS CASE
    WHEN type LIKE 'BLOB%' THEN '''\x'' || hex(' || value || ')'
    WHEN type LIKE 'DATE%' OR type LIKE 'TIME%' THEN
      'regexp_replace(' || value || '::VARCHAR, '' \(BC\)(.*)'', ''\1 BC'')'
    ELSE value || '::VARCHAR' END;
  SELECT format('SELECT json_array({}, {}, json_object({})) FROM {}.{};',
    quoted(schema_name, ''''), quoted(table_name, ''''),
    string_agg(format('{}, json_array({}, {})', quoted(column_name, ''''), quoted(data_type, ''''),
      if(data_type LIKE '%]',
         format('list_transform({}, lambda e: {})', quoted(column_name, '"'), printed('e', data_type)),
         printed(quoted(column_name, '"'), data_type))), ', '),
    quoted(schema_name, '"'), quoted(table_name, '"'))
  FROM duckdb_columns() WHERE database_name = 'w' AND schema_name <> 'walcat'
  GROUP BY schema_name, table_name)sql";

// Has the source read each of those texts as its column's type, and makes lines of --values=text.
constexpr const char* importing_query = R"sql(
  SET TimeZone = GMT;
  CREATE FUNCTION pg_temp.respelled(own_type text, value jsonb, type text) RETURNS text
  LANGUAGE plpgsql AS $$ DECLARE result text := value #>> '{{}}'; BEGIN
    IF result IS NULL OR own_type = 'VARCHAR' THEN RETURN result; END IF;
    IF own_type LIKE '%]' THEN result := ARRAY(SELECT jsonb_array_elements_text(value)); END IF;
    EXECUTE format('SELECT format(''%%s'', %L::%s)', result, type) INTO result;
    RETURN result;
  END $$;
  SELECT string_agg(jsonb_build_object('schema', row->0, 'table', row->1, 'new', (
    SELECT jsonb_object_agg(key, pg_temp.respelled(value->>0, value->1, format_type(atttypid, atttypmod)))
    FROM jsonb_each(row->2) JOIN pg_attribute ON attname = key
      AND attrelid = format('%I.%I', row->>0, row->>1)::regclass))::text, E'\n')
  FROM unnest(string_to_array({}, E'\n')::jsonb[]) row)sql";

class DuckRows : public InBothWarehouses {
 protected:
  std::string lines_of_warehouse() {
    return db.sql(
        fmt::format(importing_query, enquote(warehouse(warehouse(exporting_queries)), '\'')));
  }
};

INSTANTIATE_TEST_SUITE_P(In, DuckRows, both_warehouses(), ::testing::PrintToStringParamName());

TEST_P(DuckRows, ValuesOfEveryTypeAreWhatValuesAsTextShows) {
  RandomTables tables{db, 3, RandomTables::OwnTypes::nested};
  // Some columns are widened in the first copy, and others when they are stored.
  tables.insert(1);
  catch_up();
  tables.insert(12);
  tables.alter_rows();
  EXPECT_EQ(catch_up(), 0U);
  // The only value that DuckDB does not keep apart from an equal one.
  for (const std::string& update : db.session().column(
           "SELECT format('UPDATE %s SET %I = 0 WHERE %2$I = 0', attrelid::regclass, attname) "
           "FROM pg_attribute, pg_type t WHERE t.oid = atttypid AND attrelid IN (SELECT relid FROM "
           "pg_stat_user_tables) AND 'float4'::regtype IN (t.oid, typbasetype)"))
    db.sql(update);
  EXPECT_EQ(tables.compare_with_text(lines_of_warehouse()), "");
}

TEST_P(DuckRows, RandomValuesKeepRealTypesInColumnsAndInLists) {
  const std::vector<std::array<std::string, 3>> columns{
      {"bool", "BOOLEAN", "random() < 0.5"},
      {"int8", "BIGINT", "(random() - 0.5) * 1.8e19"},
      {"float4", "FLOAT", "(random() - 0.5) * 10 ^ (random() * 70 - 35)"},
      {"float8", "DOUBLE", "(random() - 0.5) * 10 ^ (random() ^ 4 * 600 * (random() - 0.5))"},
      {"numeric(38, 10)", "DECIMAL(38,10)", "random()::numeric * 9999999999999999999999999999.7"},
      {"numeric(3, 3)", "DECIMAL(3,3)", "random() - 0.5"},
      {"date", "DATE", "'4713-01-01 BC'::date + (random() ^ 9 * 2e9)::int"},
      {"time(6)", "TIME", "random() * interval '23:59:59.999999'"},
      {"timestamp", "TIMESTAMP",
       "'4713-01-01 BC'::timestamp + random() ^ 3 * interval '99999 years'"},
      {"timestamptz", "TIMESTAMP WITH TIME ZONE",
       "'4713-01-02 BC'::timestamptz + random() ^ 3 * interval '99999 years'"},
      {"uuid", "UUID", "md5(random()::text)"},
      {"bytea", "BLOB", "decode(md5(random()::text), 'hex')"},
      {"jsonb", "JSON", "jsonb_build_array(random()::numeric * 1e30, 1.10, awkward())"},
      {"text", "VARCHAR", "awkward()"}};
  db.sql(R"(SELECT setseed(0.5); CREATE FUNCTION awkward() RETURNS text RETURN (
    SELECT coalesce(string_agg((ARRAY['"', chr(39), '\', ',', ' ', E'\n', E'\r', '[', '}', 'NULL', 'é', chr(3), '\N'])
                               [1 + random() * 12], ''), '') FROM generate_series(1, (random() * 4)::int)))");
  std::string values = "n AS id";
  std::string expected = "id INTEGER";
  for (int number = 0; const auto& [type, own_type, value] : columns) {
    values +=
        fmt::format(", ({0})::{1} AS v{2}, ARRAY[({0})::{1}, NULL, ({0})::{1}]::{1}[] AS l{2}",
                    value, type, ++number);
    expected += fmt::format(", v{0} {1}, l{0} {1}[]", number, own_type);
  }
  db.sql(
      fmt::format("CREATE TABLE typed AS SELECT {} FROM generate_series(1, 400) n; "
                  "ALTER TABLE typed REPLICA IDENTITY FULL",
                  values));
  catch_up();
  // Without a key, each value has to find its equal again.
  db.sql("UPDATE typed SET id = -id WHERE id % 3 = 0");
  EXPECT_EQ(catch_up(), 0U);
  EXPECT_EQ(columns_of("public.typed"), expected);
  const std::string lines = must_run(
      {walcat_program(), "-dpostgres", "--create-slot", "--start", "--temporary", "--snapshot",
       "--drain", "--publication=everything", "--format=json", "--values=text"},
      launch());
  const auto new_rows = [&](const std::string& text) {
    return db.sql(fmt::format(
        R"(SELECT string_agg((line->'new')::text, E'\n' ORDER BY line->'new'->'id')
           FROM unnest(string_to_array({}, E'\n')::jsonb[]) line)",
        enquote(trim(text), '\'')));
  };
  EXPECT_EQ(difference(new_rows(lines_of_warehouse()), new_rows(lines)), "");
}

TEST_P(DuckRows, AValueThatDoesNotFitWidensItsColumnInPlace) {
  db.sql(R"(
    CREATE DOMAIN price AS numeric(5, 2);
    CREATE TABLE m (p price PRIMARY KEY, at time, a text[], b int[], far timestamp, j json, exact numeric,
                    long numeric(39, 0), i interval);
    INSERT INTO m VALUES (0.5, '1:02', '{"a b",NULL,""}', '{1}', '0044-03-15 BC', '[1.0]', 1.10, 1, '-1 us'))");
  catch_up();
  EXPECT_EQ(columns_of("public.m"),
            "p DECIMAL(5,2), at TIME, a VARCHAR[], b INTEGER[], far TIMESTAMP, j JSON, "
            "exact VARCHAR, long VARCHAR, i VARCHAR");
  db.sql(R"(INSERT INTO m VALUES (1, '2:00', '{}', '{}', '2000-01-01', 'null');
    INSERT INTO m VALUES ('NaN', '24:00', '{{a},{b}}', '[0:0]={1}', '294276-01-01', '"\ud800"');
    UPDATE m SET exact = 2.0 WHERE p = 0.5)");
  EXPECT_THAT(drain(), exits(0, R"(column "p" of table "public.m" becomes VARCHAR)"));
  EXPECT_EQ(warehouse("SELECT * EXCLUDE (long, i) FROM public.m ORDER BY p"),
            "0.50|01:02:00|{\"a b\",NULL,\"\"}|{1}|0044-03-15 00:00:00 BC|[1.0]|2.0\n"
            "1.00|02:00:00|{}|{}|2000-01-01 00:00:00|null|NULL\n"
            "NaN|24:00:00|{{a},{b}}|[0:0]={1}|294276-01-01 00:00:00|\"\\ud800\"|NULL");
  // A new copy without those values leaves the types that queries have got used to.
  const std::string widened = columns_of("public.m");
  db.sql("DELETE FROM m WHERE p = 'NaN'");
  must_run(walcat({"--reload=m"}), launch());
  EXPECT_EQ(catch_up(), 1U);
  EXPECT_EQ(columns_of("public.m"), widened);
}

/// Random changes to a few keys, so that keys are often freed and taken again. Half of the notes
/// are too large to stay in their rows, and most updates leave the note alone.
constexpr const char* random_orders = R"(
  DO $$ DECLARE a int; b int; dice float; large text; BEGIN
    FOR step IN 1..300 LOOP
      a := random() * 25; b := random() * 25; dice := random();
      large := (SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 200));
      IF dice < 0.25 THEN
        INSERT INTO orders VALUES (a, 'new', 1234567890123456.78 + step,
                                   CASE WHEN b % 2 = 0 THEN large END) ON CONFLICT DO NOTHING;
      ELSIF dice < 0.5 THEN UPDATE orders SET state = 'step ' || step WHERE id = a;
      ELSIF dice < 0.8 THEN
        UPDATE orders SET id = b WHERE id = a AND NOT EXISTS (SELECT FROM orders WHERE id = b);
      ELSIF dice < 0.9 THEN
        UPDATE orders SET note = (ARRAY[large, 'small', NULL])[b % 3 + 1] WHERE id = a;
      ELSE DELETE FROM orders WHERE id = a;
      END IF;
      IF b < 5 THEN COMMIT; END IF;
    END LOOP;
  END $$;)";

TEST_P(DuckRows, UnchangedLargeValuesFollowTheirRowsThroughChangesOfKey) {
  db.sql("CREATE TABLE orders (id int PRIMARY KEY, state text, total numeric(18, 2), note text)");
  catch_up();
  int round = 0;
  for (const char* before : {"", "INSERT INTO orders VALUES (99)", "TRUNCATE orders",
                             "ALTER TABLE orders REPLICA IDENTITY FULL"}) {
    SCOPED_TRACE(before);
    db.sql(fmt::format("SELECT setseed(0.{}); {}", ++round, before));
    db.sql(random_orders);
    EXPECT_THAT(drain({"-v"}), AllOf(exits(0), Not(exits(0, "row_missing"))));
    expect_same(
        "SELECT concat_ws(' ', id, state, total, md5(note)) FROM public.orders ORDER BY id");
  }
}

TEST_P(DuckRows, WithoutAKeyAChangeFindsOneOfSeveralEqualRows) {
  db.sql(
      R"(CREATE TABLE loose (rowid int, j json, f float8); ALTER TABLE loose REPLICA IDENTITY FULL;
    INSERT INTO loose SELECT nullif(n % 3, 0), '{}', 'NaN' FROM generate_series(1, 12) n)");
  catch_up();
  db.sql(
      R"(DELETE FROM loose WHERE ctid IN ('(0,1)', '(0,3)'); UPDATE loose SET f = 1 WHERE ctid = '(0,2)';
    ALTER TABLE loose ADD x int DEFAULT 7; DELETE FROM loose WHERE ctid = '(0,4)';
    INSERT INTO loose VALUES (1, '{}', 'NaN'); UPDATE loose SET x = 8 WHERE ctid IN ('(0,6)', '(0,7)'))");
  EXPECT_EQ(catch_up(), 0U);
  expect_same(
      "SELECT concat_ws(' ', rowid, x, count(*)) FROM public.loose GROUP BY rowid, x ORDER BY 1");
}

TEST_P(DuckRows, ATransactionOfSeveralBatchesIsWholeAndALostRowOnlyCostsItsTableACopy) {
  db.sql("CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1), (2)");
  insert(9000, 1000);
  catch_up();
  warehouse.change("DELETE FROM public.other WHERE id = 1");
  EXPECT_THAT(verify().out, HasSubstr("missing: (id)=(1)"));
  db.sql(R"(UPDATE t SET v = repeat('y', 1000); UPDATE t SET id = -id WHERE id % 10 > 0;
    DELETE FROM t WHERE id % 7 = 0; UPDATE t SET v = repeat('z', 1000) WHERE id % 2 = 0;
    UPDATE other SET id = id + 2; INSERT INTO t VALUES (0, repeat('w', 5000000)))");
  const Outcome outcome = drain({"-v"});
  EXPECT_THAT(outcome, exits(0, "\"public.other\" is stale: row_missing"));
  EXPECT_EQ(count(outcome.err, "copying table"), 1U);
  expect_same("SELECT concat_ws(' ', id, md5(v)) FROM public.t ORDER BY id");
  expect_same("SELECT id FROM public.other ORDER BY id");
}

TEST_P(DuckRows, FiltersAndMasksApply) {
  db.sql(
      "CREATE TABLE people (id int PRIMARY KEY, email text, secret text, shout text GENERATED "
      "ALWAYS AS (upper(email)) STORED); INSERT INTO people VALUES (1, 'hush@a.b', 'hush')");
  const Words options{"--exclude-table=t", "--exclude-column=secret", "--mask=email=const:x"};
  catch_up(options);
  db.sql("INSERT INTO people VALUES (2, 'hush@c.d', 'hush')");
  catch_up(options);
  EXPECT_EQ(warehouse("FROM public.people ORDER BY id; SELECT table_name FROM walcat.tables"),
            "1|x\n2|x\npeople");
}

}  // namespace
}  // namespace walcat::test
