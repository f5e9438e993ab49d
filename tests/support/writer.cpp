#include "support/writer.hpp"

#include <optional>
#include <random>

#include <fmt/core.h>

#include "support/process.hpp"
#include "support/sql.hpp"

namespace walcat::test {

void write_until(const std::stop_token& stop, const std::string& conninfo, unsigned seed) {
  std::mt19937 random{seed};
  std::optional<Sql> session;
  while (!stop.stop_requested()) {
    const auto rows = random() % 40 == 0 ? 500 + (random() % 3000) : 1 + (random() % 4);
    const std::string insert = fmt::format(
        "INSERT INTO t (v) SELECT E'line\\n' || n FROM generate_series(1, {}) n;", rows);
    const Words transactions{
        insert,
        fmt::format("BEGIN; {0} SAVEPOINT a; {0} ROLLBACK TO a; {0} COMMIT", insert),
        fmt::format("BEGIN; {0} SELECT pg_sleep(0.02); {0} COMMIT", insert),
        "BEGIN;" + insert + "ROLLBACK",
        fmt::format("BEGIN; SAVEPOINT a; {} RELEASE a; INSERT INTO t (v) SELECT repeat('x', 1000) "
                    "FROM generate_series(1, 100); ROLLBACK",
                    insert),
        insert +
            "UPDATE t SET v = 'changed' WHERE id = lastval(); DELETE FROM t WHERE id = lastval()",
        fmt::format("SELECT pg_logical_emit_message({}, 'p', 'note')", random() % 2 == 0)};
    try {
      Sql& sql = session ? *session : session.emplace(conninfo);
      sql(transactions[random() % transactions.size()]);
    } catch (const std::runtime_error&) {
      session.reset();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{random() % 80});
  }
}

}  // namespace walcat::test
