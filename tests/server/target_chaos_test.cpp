// --to=postgresql through kills, cuts and crashes. WALCAT_FAULTS and WALCAT_SEED make a longer or a
// different run.
#include <iostream>

#include <fmt/ranges.h>

#include "support/bank.hpp"
#include "support/changing_tables.hpp"
#include "support/jobs.hpp"
#include "support/proxy.hpp"
#include "support/targets.hpp"

namespace walcat::test {
namespace {

class TargetChaos : public TargetTest {
 protected:
  /// One of each kind.
  static constexpr int faults_per_round = 8;

  // A crash of the target loses what was committed without waiting for the WAL.
  TargetChaos()
      : TargetTest({.settings = ChangingTables::settings}, {.settings = "wal_writer_delay = 10s"}) {
    publication = "changing";
    url = url_of(to_target_.host());
    tables_.fill();
    db.sql(fmt::format("{}; ALTER PUBLICATION changing ADD TABLE {}", bank::schema,
                       fmt::join(bank::tables(), ", ")));
    steady_.merge(bank::tables());
  }

  /// The next round has to make the first copies.
  void begin_anew() {
    db.sql("SELECT pg_drop_replication_slot('s') FROM pg_replication_slots WHERE slot_name = 's'");
    // The visits have no key, so their copy cannot be resumed, and must not grow without a limit.
    db.sql("TRUNCATE visits; UPDATE checking SET visits = 0");
    other.sql("DROP DATABASE app WITH (FORCE)");
    other.sql("CREATE DATABASE app OWNER feed");
  }

  void play_round(int round) {
    bank::Auditor auditor{other.conninfo() + " dbname=app"};
    to_source_.delay(random_() % 2 * 3ms);
    to_target_.delay(random_() % 2 * 3ms);
    // Two faults are for the first copies. The auditor has to be there for the others.
    play_faults(2, /*rate=*/600, fmt::format("early{}", round));
    await([&] { return auditor.audits() > 0; });
    play_faults(faults_per_round - 2, /*rate=*/2500, fmt::format("late{}", round));
    compare();
    EXPECT_EQ(auditor.finish(), "");
    seen["audits"] += auditor.audits();
  }

  /// How often each thing has happened.
  std::map<std::string, std::size_t> seen;

 private:
  Words some_jobs() { return {++runs_ % 3 == 0 ? "--jobs=2" : "--jobs=0"}; }

  /// The rate makes copies last through several faults.
  void restart(int rate = 2500) {
    process_ = std::make_unique<Process>(
        feed({"-v", "-h", to_source_.host(), "-s1", "-F1",
              fmt::format("--backfill-rate={}", rate)}) +
            some_jobs(),
        with_ranges(hurried(), 400'000, static_cast<unsigned>(random_() % 1000)));
    await([&] {
      const std::string log = process_->err();
      return contains(log, "starting log streaming") || ranges_in(log) > 0 || !process_->running();
    });
  }

  /// Ends with a drain, and stops the writers first, which outrun walcat on a busy machine.
  void play_faults(int faults, int rate, const std::string& new_column) {
    restart(rate);
    await_commit();
    {
      const std::vector<std::jthread> writers = tables_.change();
      const std::jthread first = bank::transfer(db.conninfo(), random_());
      const std::jthread second = bank::transfer(db.conninfo(), random_());
      add_column(new_column);
      for (int left = faults; left > 0 && !HasFailure(); --left) {
        if (random_() % 2 == 0) reload();
        std::this_thread::sleep_for(std::chrono::milliseconds{random_() % 500});
        note_copies();
        inflict_fault();
        // Some faults come while walcat recovers from the one before.
        if (random_() % 4 != 0) await_commit();
      }
    }
    stop(SIGKILL);
    Process drain{feed({"--drain"}) + some_jobs(), with_ranges(hurried(), 400'000)};
    const Outcome drained = drain.wait(5 * patience);
    ASSERT_THAT(drained, exits(0));
    examine_log(drained.err);
  }

  void stop(int signal) {
    ASSERT_TRUE(process_->running()) << last_words();
    ASSERT_EQ(process_->stop(signal).status, signal == SIGKILL ? 128 + signal : 0) << last_words();
    examine_log(process_->err());
    await([&] {
      return !is_read(db, "s") &&
             other.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'").empty();
    });
  }

  std::string last_words() const {
    const std::string log = process_->err();
    return log.substr(log.size() - std::min<std::size_t>(log.size(), 3000));
  }

  /// A new copy would mend what a loss or a repeat has done, and so hide it.
  void examine_log(const std::string& log) {
    for (const std::string& table : steady_)
      EXPECT_EQ(count(log, table + "\" is stale: row_missing"), 0U) << table;
    seen["ranges of jobs"] += ranges_in(log);
  }

  /// It waits, because a new column during a reload would make the table stale, and so fall behind.
  void add_column(const std::string& name) {
    for (const char* table : {"checking", "savings"})
      db.sql(fmt::format("ALTER TABLE {} ADD {} int DEFAULT 1", table, name));
    await([&] {
      return ask_target(fmt::format("SELECT 1 FROM walcat.tables WHERE state = 'copied' AND "
                                    "table_name IN ('checking', 'savings') AND record !~ '{}'",
                                    name))
          .empty();
    });
  }

  void reload() {
    const auto table = std::next(steady_.begin(), static_cast<int>(random_() % steady_.size()));
    must_run(walcat({"--reload=" + *table}), launch());
  }

  /// Empty until walcat has made its tables.
  std::string ask_target(const std::string& query) const {
    return target("SELECT to_regclass('walcat.tables')").empty() ? "" : target(query);
  }

  void note_copies() {
    // The publication has had twelve tables.
    if (ask_target("SELECT count(*) < 12 FROM walcat.tables WHERE state <> 'copying'") == "t")
      ++seen["faults in a first copy"];
    if (!ask_target("SELECT 1 FROM pg_tables WHERE tablename LIKE 'copy%'").empty())
      ++seen["faults in a later copy"];
  }

  void await_commit() {
    const auto commits = [&] { return ask_target("SELECT commits FROM walcat.feeds"); };
    const std::string before = commits();
    if (holds_for(patience, [&] { return commits() == before && process_->running(); }))
      ADD_FAILURE() << "walcat commits nothing\n" << last_words();
  }

  void inflict_fault() {
    const auto rerun = [&](int signal) {
      stop(signal);
      restart();
    };
    const auto crash = [](Cluster& server) {
      server.stop(SIGQUIT);
      server.start();
    };
    const auto cut_at_commit = [&](Proxy::Held what) {
      to_target_.hold_at({"visits", "COMMIT"}, what);
      holds_for(1s, [&] { return !to_target_.holding(); });
      to_target_.hold_at({}, Proxy::Held::nothing);
      to_target_.cut();
    };
    const std::map<std::string, std::function<void()>> faults{
        {"SIGKILL", [&] { rerun(SIGKILL); }},
        {"SIGTERM", [&] { rerun(SIGTERM); }},
        {"cut from the source", [&] { to_source_.cut(); }},
        {"cut from the target", [&] { to_target_.cut(); }},
        {"cut before COMMIT", [&] { cut_at_commit(Proxy::Held::request); }},
        {"cut after COMMIT", [&] { cut_at_commit(Proxy::Held::answer); }},
        {"crash of the source", [&] { crash(db); }},
        {"crash of the target", [&] { crash(other); }}};
    if (due_.empty()) {
      for (const auto& [name, fault] : faults) due_.push_back(name);
      std::ranges::shuffle(due_, random_);
    }
    ++seen[due_.back()];
    faults.at(due_.back())();
    due_.pop_back();
  }

  /// The publication may lack tables, columns and rows.
  void compare() {
    Sql copy = target_session();
    for (const std::string& table : db.session().column(
             "SELECT tablename FROM pg_publication_tables WHERE pubname = 'changing'")) {
      const auto published = [&](const char* expression) {
        return db.sql(fmt::format(
            "SELECT {} FROM pg_publication_tables WHERE (pubname, tablename) = ('changing', '{}')",
            expression, table));
      };
      const auto rows = [&](const std::string& condition) {
        return fmt::format(
            R"(SELECT string_agg(r, ' ' ORDER BY r) FROM (SELECT ROW({})::text AS r FROM {} WHERE {}) rows)",
            published("array_to_string(attnames, ', ')"), table, condition);
      };
      EXPECT_EQ(
          difference(copy(rows("true")), db.sql(rows(published("coalesce(rowfilter, 'true')")))),
          "")
          << table;
    }
    EXPECT_EQ(copy("SELECT tablename FROM pg_tables WHERE tablename LIKE 'copy%'"), "");
  }

  unsigned seed_ = static_cast<unsigned>(setting("WALCAT_SEED", 1));
  std::mt19937 random_{seed_};
  Proxy to_source_{db.host()};
  Proxy to_target_{other.host()};
  ChangingTables tables_{db, seed_};
  std::set<std::string> steady_ = ChangingTables::steady();
  std::vector<std::string> due_;
  int runs_ = 0;
  std::unique_ptr<Process> process_;
};

TEST_F(TargetChaos, TheTargetEndsEqualAndAReaderNeverSeesAWrongTotal) {
  const int faults = setting("WALCAT_FAULTS", 16);
  for (int round = 0; round * faults_per_round < faults && !HasFailure(); ++round) {
    if (round % 3 == 2) begin_anew();
    play_round(round);
  }
  for (const auto& [what, times] : seen) std::cout << what << ": " << times << '\n';
}

}  // namespace
}  // namespace walcat::test
