#include "support/changing_tables.hpp"

#include <functional>
#include <optional>

#include <fmt/format.h>

namespace walcat::test {
namespace {

using Random = std::mt19937;

// The column "large" is stored apart from its row, so that an update leaves it out.
constexpr const char* changing_schema = R"(
  CREATE SEQUENCE versions;
  CREATE FUNCTION large() RETURNS text RETURN CASE WHEN random() < 0.3 THEN repeat(md5(random()::text), 70) END;
  CREATE TABLE pattern (id int NOT NULL, version int8 DEFAULT nextval('versions'), n int DEFAULT 1, large text DEFAULT large());
  ALTER TABLE pattern ALTER large SET STORAGE EXTERNAL;
  CREATE TYPE side AS ENUM ('right', 'left');
  CREATE TABLE items (LIKE pattern INCLUDING ALL, PRIMARY KEY (id));
  CREATE TABLE pairs (LIKE pattern INCLUDING ALL, name text COLLATE "C" DEFAULT (ARRAY['a', 'B', E'\t'])[1 + random() * 2],
                      side side DEFAULT (enum_range(NULL::side))[1 + random()], PRIMARY KEY (side, name, id));
  CREATE TABLE loose (LIKE pattern INCLUDING ALL); ALTER TABLE loose REPLICA IDENTITY FULL;
  CREATE TABLE spread (LIKE pattern INCLUDING ALL, PRIMARY KEY (id)) PARTITION BY HASH (id);
  CREATE TABLE spread0 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 0);
  CREATE TABLE spread1 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 1);
  CREATE TABLE shaped (LIKE items INCLUDING ALL);
  CREATE TABLE filtered (LIKE items INCLUDING ALL);
  CREATE TABLE passing (LIKE items INCLUDING ALL);
  CREATE TABLE ranged (LIKE items INCLUDING ALL) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF ranged FOR VALUES FROM (0) TO (200);
  CREATE TABLE high PARTITION OF ranged FOR VALUES FROM (200) TO (1000);
  CREATE PUBLICATION changing FOR TABLE items, pairs, loose, spread, shaped, filtered, passing, ranged
    WITH (publish_via_partition_root))";

constexpr std::size_t number_of_ids = 400;

std::string filling(const std::string& table, std::size_t from = 0,
                    std::size_t to = number_of_ids) {
  return fmt::format(
      "INSERT INTO {} (id) SELECT n FROM generate_series({}, {}) n WHERE random() < 0.7 ON "
      "CONFLICT DO NOTHING;",
      table, from, to);
}

std::string any_of(Random& random, const Words& words) { return words[random() % words.size()]; }

std::string any_change(Random& random, const std::string& table) {
  const auto id = random() % number_of_ids;
  const auto other = random() % number_of_ids;
  if (random() % 100 == 0) return fmt::format("TRUNCATE {};", table) + filling(table);
  const std::string update = fmt::format("UPDATE {} SET version = nextval('versions'),", table);
  return any_of(random,
                {filling(table, id, id + 6),
                 fmt::format("{} n = n + 1 WHERE id BETWEEN {} AND {} + 30;", update, id, id),
                 fmt::format("{} large = large() WHERE id BETWEEN {} AND {} + 3;", update, id, id),
                 fmt::format("DELETE FROM {0} WHERE id = {2}; {1} id = {2} WHERE id = {3};", table,
                             update, other, id),
                 fmt::format("DELETE FROM {} WHERE id BETWEEN {} AND {} + 1;", table, id, id)});
}

/// One statement for each table. Some fail, for what earlier ones have done.
Words some_ddl(Random& random) {
  const auto number = random() % 1000;
  const std::string fresh_high =
      "DROP TABLE IF EXISTS high; CREATE TABLE high (LIKE items INCLUDING ALL);" +
      filling("high", 200) +
      "ALTER TABLE ranged ATTACH PARTITION high FOR VALUES FROM (200) TO (1000)";
  const std::string republish =
      "ALTER PUBLICATION changing DROP TABLE filtered; ALTER PUBLICATION changing ADD TABLE "
      "filtered ";
  Words all{
      any_of(random, {fmt::format("ALTER TABLE shaped ADD c{0} int DEFAULT {0}", number),
                      fmt::format("ALTER TABLE shaped ADD c{} int DEFAULT random() * 9", number),
                      fmt::format("ALTER TABLE shaped ADD c{} int", number),
                      "ALTER TABLE shaped ALTER n TYPE int USING n + 1",
                      "ALTER TABLE shaped ALTER n TYPE int8 USING n + 1",
                      "ALTER TABLE shaped DROP n, ADD n int", "VACUUM FULL shaped"}),
      any_of(random, {"TRUNCATE low", "TRUNCATE low;" + filling("ranged", 0, 199), "TRUNCATE high",
                      "ALTER TABLE ranged DETACH PARTITION high", "DROP TABLE high", fresh_high,
                      fresh_high, "VACUUM FULL ranged"}),
      republish + any_of(random, {"", "(id, version, large)",
                                  fmt::format("WHERE (id % 3 <> {})", number % 3)}),
      any_of(random,
             {"ALTER PUBLICATION changing DROP TABLE passing", "DROP TABLE passing",
              "ALTER PUBLICATION changing ADD TABLE passing",
              "DROP TABLE IF EXISTS passing; CREATE TABLE passing (LIKE items INCLUDING ALL);" +
                  filling("passing") + "ALTER PUBLICATION changing ADD TABLE passing"})};
  std::ranges::shuffle(all, random);
  return all;
}

/// Now and then it waits for the absent standby.
std::string any_transaction(Random& random, const Words& tables) {
  std::string statements = random() % 25 == 0 ? "SET LOCAL synchronous_commit = on;" : "";
  const std::string table = any_of(random, tables);
  for (auto left = 1 + (random() % 3); left > 0; --left) statements += any_change(random, table);
  return statements;
}

}  // namespace

std::jthread repeat(const std::string& conninfo, Duration pause,
                    const std::function<std::string()>& statements) {
  return std::jthread{[=](const std::stop_token& stop) {
    for (std::optional<Sql> session; !stop.stop_requested(); std::this_thread::sleep_for(pause)) {
      try {
        (session ? *session : session.emplace(conninfo))(statements());
      } catch (const std::runtime_error&) {
        session.reset();
      }
    }
  }};
}

ChangingTables::ChangingTables(Cluster& db, unsigned seed) : db_(db), random_(seed) {
  db.sql(changing_schema);
  for (const char* table : {"shaped", "filtered", "passing", "ranged"})
    db.sql(filling(table) + filling(table, 500, 510));
}

void ChangingTables::fill() {
  for (const std::string& table : steady()) db_.sql(filling(table));
}

// A table has one writer, so that its versions ascend.
std::vector<std::jthread> ChangingTables::change() {
  const std::string conninfo = db_.conninfo();
  std::vector<std::jthread> threads;
  for (const Words& tables : {Words{"items", "items", "loose"}, Words{"pairs", "spread"}}) {
    threads.push_back(repeat(conninfo, 15ms, [tables, random = Random{random_()}]() mutable {
      return any_transaction(random, tables);
    }));
  }
  threads.push_back(
      repeat(conninfo, 30ms, [ddl = some_ddl(random_), random = Random{random_()}]() mutable {
        if (ddl.empty() || random() % 8 != 0)
          return any_transaction(random, {"shaped", "filtered", "passing", "ranged"});
        std::string statement = std::move(ddl.back());
        ddl.pop_back();
        return statement;
      }));
  // Its changes can be older than a publication's, and commit later. Nobody else has its keys.
  threads.push_back(repeat(conninfo, 10ms, [random = Random{random_()}]() mutable {
    return fmt::format("UPDATE {} SET n = n + 1 WHERE id >= 500; SELECT pg_sleep(0.6)",
                       any_of(random, {"filtered", "passing"}));
  }));
  // This ends last, because the others may wait for it.
  threads.push_back(repeat(conninfo, 50ms, [] {
    return "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND "
           "query_start < now() - '300 ms'::interval";
  }));
  return threads;
}

}  // namespace walcat::test
