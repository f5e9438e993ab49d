#include "support/interleaving.hpp"

#include <random>
#include <vector>

#include <fmt/core.h>

#include "support/sql.hpp"
#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

constexpr int sessions = 4;

constexpr const char* shared_tables = R"(
  CREATE TYPE mood AS ENUM ('sad', 'glad');
  CREATE TABLE shared (id serial, mood mood, at timestamptz, f float8, PRIMARY KEY (id))
    PARTITION BY HASH (id);
  CREATE TABLE shared_0 PARTITION OF shared FOR VALUES WITH (MODULUS 2, REMAINDER 0);
  CREATE TABLE shared_1 PARTITION OF shared FOR VALUES WITH (MODULUS 2, REMAINDER 1);
  CREATE PUBLICATION everything FOR ALL TABLES;
  SELECT pg_replication_origin_create('elsewhere'))";

/// Updates and alters only a table of its own, so that it never waits for another session.
class Session {
 public:
  Session(const std::string& conninfo, int number, int scale)
      : sql_(conninfo), number_(number), scale_(scale) {
    sql_(
        fmt::format("SET client_min_messages = error; CREATE TABLE IF NOT EXISTS own_{} (id serial "
                    "PRIMARY KEY, v text, secret text)",
                    number));
    if (number == 1) sql_("SELECT pg_replication_origin_session_setup('elsewhere')");
  }

  void step(std::mt19937& random, bool may_end) {
    if (!std::exchange(is_open_, true)) sql_("BEGIN; SAVEPOINT a");
    const auto kind = random() % 20;
    if (kind < 5 && may_end) {
      end(kind == 0 ? "ROLLBACK" : "COMMIT");
    } else if (kind == 5) {
      sql_(random() % 2 == 0 && scale_ == 1 ? "ROLLBACK TO a" : "RELEASE a; SAVEPOINT a");
    } else {
      const std::vector<const char*>& choices = kind == 6 ? definitions_ : changes_;
      const char* const statement = choices[random() % choices.size()];
      const auto rows = 1 + (random() % 8);
      if (scale_ > 1 && contains(statement, "message(true")) return;
      sql_(fmt::format(fmt::runtime(statement), number_, rows, random(), scale_));
    }
  }

  void end(const char* how) {
    if (std::exchange(is_open_, false)) sql_(how);
  }

 private:
  // The arguments are the session, a number of rows, a number that does not repeat, and the scale.
  std::vector<const char*> changes_{
      "INSERT INTO own_{0} (v, secret) SELECT E'é\\n' || generate_series(1, {1} * {3}), 's'",
      "INSERT INTO own_{0} (v) SELECT string_agg(md5(n::text), '') FROM generate_series(1, 99) n",
      "INSERT INTO shared (mood, at, f) SELECT 'glad', now(), generate_series(1, {1} * {3}) / 3.0",
      "UPDATE own_{0} SET secret = '{2}' WHERE id > (SELECT max(id) - {1} FROM own_{0})",
      "DELETE FROM own_{0} WHERE id = (SELECT min(id) FROM own_{0})",
      "SELECT pg_logical_emit_message(true, 'p', '{2}')",
      "SELECT pg_logical_emit_message(false, 'p', '{2}')"};
  std::vector<const char*> definitions_{
      "ALTER TABLE own_{0} ADD c{2} int DEFAULT {1}",
      "ALTER TABLE own_{0} DROP IF EXISTS extra; ALTER TABLE own_{0} ADD extra mood DEFAULT 'sad'",
      "ALTER TABLE own_{0} ALTER v TYPE varchar(9000{1})",
      "ALTER TABLE own_{0} REPLICA IDENTITY FULL",
      "ALTER TABLE own_{0} REPLICA IDENTITY DEFAULT",
      "TRUNCATE own_{0}",
      "CREATE TABLE new_{2} AS SELECT generate_series(1, {1}) n; DROP TABLE new_{2}"};

  Sql sql_;
  int number_;
  int scale_;
  bool is_open_ = false;
};

}  // namespace

void interleave(const std::string& conninfo, unsigned seed, int steps, int scale) {
  Sql keeper{conninfo};
  if (keeper("SELECT to_regclass('shared')").empty()) keeper(shared_tables);
  std::mt19937 random{seed};
  std::vector<Session> all;
  all.reserve(sessions);
  for (int number = 0; number < sessions; ++number) all.emplace_back(conninfo, number, scale);
  for (int step = 0; step < steps; ++step) {
    const std::size_t which = random() % sessions;
    all[which].step(random, /*may_end=*/which != 0 || step < steps / 4 || step > steps * 3 / 4);
    // Only then can a slot's restart position move.
    if (random() % 50 == 0) keeper("CHECKPOINT");
  }
  for (Session& session : all) session.end("COMMIT");
  keeper("INSERT INTO shared DEFAULT VALUES");  // It flushes what came before.
}

}  // namespace walcat::test
