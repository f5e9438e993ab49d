// Each kind of database as a destination, through kills, cuts and crashes.
#include "support/target_chaos.hpp"

#include <filesystem>
#include <fstream>

#include "support/warehouse_test.hpp"

namespace walcat::test {
namespace {

class TargetChaos : public TargetChaosTest {
 protected:
  TargetChaos() {
    other_.sql(
        "CREATE ROLE feed LOGIN; ALTER ROLE feed SET statement_timeout = '1s'; "
        "ALTER ROLE feed SET synchronous_commit = off");
    other_.sql("CREATE DATABASE app OWNER feed");
  }

  Words destination() const override {
    return {fmt::format("--to=postgresql://feed@{}:{}/app", to_target_.host(), test_port), "-F1"};
  }

  bank::Auditor::Query reader() const override {
    return [conninfo = other_.conninfo() + " dbname=app",
            session = std::shared_ptr<Sql>{}](const std::string& query) mutable {
      // After a failure, the next call connects again.
      const auto used = session ? std::exchange(session, nullptr) : std::make_shared<Sql>(conninfo);
      std::vector<std::string> rows = used->column(query);
      session = used;
      return rows;
    };
  }

  Duration between_audits() const override { return 3ms; }

  void empty_target() override {
    other_.sql("DROP DATABASE app WITH (FORCE)");
    other_.sql("CREATE DATABASE app OWNER feed");
  }

  Faults own_faults() override {
    to_target_.delay(random()() % 2 * 3ms);
    return {{"cut from the target", [&] { to_target_.cut(); }},
            {"cut before COMMIT", [&] { cut_at_commit(Proxy::Held::request); }},
            {"cut after COMMIT", [&] { cut_at_commit(Proxy::Held::answer); }},
            {"crash of the target", [&] { crash(other_); }}};
  }

  bool is_released() override {
    return other_.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'").empty();
  }

 private:
  void cut_at_commit(Proxy::Held what) {
    to_target_.hold_at({"visits", "COMMIT"}, what);
    holds_for(1s, [&] { return !to_target_.holding(); });
    to_target_.hold_at({}, Proxy::Held::nothing);
    to_target_.cut();
  }

  // A crash loses what was committed without waiting for the WAL.
  Cluster other_{{.settings = "wal_writer_delay = 10s"}};
  Proxy to_target_{other_.host()};
};

TEST_F(TargetChaos, TheTargetEndsEqualAndAReaderNeverSeesAWrongTotal) { play(16); }

class DuckChaos : public TargetChaosTest, public ::testing::WithParamInterface<Warehouse::Kind> {
 protected:
  Words destination() const override { return {"--to=" + warehouse_.address(), "--every=500ms"}; }

  bank::Auditor::Query reader() const override {
    return [this](const std::string& query) {
      const std::string lines = warehouse_.exists() ? warehouse_(query) : "";
      const auto rows = split(lines, '\n');
      return std::vector<std::string>{rows.begin(), rows.end()};
    };
  }

  Duration between_audits() const override { return 700ms; }
  void empty_target() override { warehouse_.remove(); }

  Faults own_faults() override {
    return {{"kill of DuckDB", [&] { signal_duckdb(SIGKILL); }},
            {"kill of both",
             [&] {
               signal_duckdb(SIGKILL);
               rerun(SIGKILL);
             }},
            {"DuckDB left behind",
             [&] {
               const pid_t session = signal_duckdb(SIGSTOP);
               const std::jthread later{[session] {
                 std::this_thread::sleep_for(1s);
                 if (session != 0) ::killpg(session, SIGCONT);
               }};
               rerun(SIGKILL);
             }},
            {"long read", [&] {
               const auto holder = warehouse_.hold();
               std::this_thread::sleep_for(1s);
             }}};
  }

 private:
  /// At some point of a batch. Returns the process group; 0 if walcat has started none.
  pid_t signal_duckdb(int signal) {
    pid_t shell = 0;
    holds_for(2s, [&] {
      for (const auto& thread :
           std::filesystem::directory_iterator{fmt::format("/proc/{}/task", client().pid())})
        std::ifstream{thread.path() / "children"} >> shell;
      return shell == 0;
    });
    std::this_thread::sleep_for(random()() % (warehouse_.is_lake() ? 900 : 300) * 1ms);
    if (shell != 0) ::killpg(shell, signal);
    return shell;
  }

  Warehouse warehouse_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(In, DuckChaos, both_warehouses(), ::testing::PrintToStringParamName());

TEST_P(DuckChaos, TheTablesEndEqualAndAReaderNeverSeesAWrongTotal) { play(8); }

}  // namespace
}  // namespace walcat::test
