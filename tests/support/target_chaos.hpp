#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <random>
#include <set>

#include "support/bank.hpp"
#include "support/changing_tables.hpp"
#include "support/fixture.hpp"
#include "support/jobs.hpp"
#include "support/proxy.hpp"

// A feed into a database through kills, cuts and crashes. WALCAT_FAULTS and WALCAT_SEED make a
// longer or a different run, and WALCAT_SOURCE names the source's version.
namespace walcat::test {

class TargetChaosTest : public ServerTest {
 protected:
  using Faults = std::map<std::string, std::function<void()>>;

  TargetChaosTest() : ServerTest({.bin = chosen_server(), .settings = ChangingTables::settings}) {
    tables_.fill();
    db.sql(fmt::format("{}; ALTER PUBLICATION changing ADD TABLE {}", bank::schema,
                       fmt::join(bank::tables(), ", ")));
    steady_.merge(bank::tables());
  }

  /// --to, and what goes with it.
  virtual Words destination() const = 0;
  /// Returns a way to query the target that one thread can keep using.
  virtual bank::Auditor::Query reader() const = 0;
  virtual Duration between_audits() const = 0;
  virtual void empty_target() = 0;
  /// Four faults on the target's side.
  virtual Faults own_faults() = 0;
  /// Whether the target has noticed that walcat has ended.
  virtual bool is_released() { return true; }

  void play(int usual_faults) {
    const int faults = setting("WALCAT_FAULTS", usual_faults);
    for (int round = 0; round * faults_per_round < faults && !HasFailure(); ++round) {
      if (round % 3 == 2) begin_anew();
      play_round(round);
    }
    std::cout << faults << " faults\n";
    for (const auto& [what, times] : seen_) std::cout << what << ": " << times << '\n';
  }

  static void crash(Cluster& server) {
    server.stop(SIGQUIT);
    server.start();
  }

  void rerun(int signal) {
    stop(signal);
    restart();
  }

  const Process& client() const { return *process_; }
  std::mt19937& random() { return random_; }

 private:
  /// One of each kind.
  static constexpr int faults_per_round = 8;

  Words feed(const Words& extra) const {
    return walcat({"--publication=changing"}) + destination() + extra;
  }

  /// The first value. It is empty until walcat has made its tables.
  std::string ask_target(const std::string& query) const {
    const bank::Auditor::Query read = reader();
    if (read("SELECT 1 FROM information_schema.tables WHERE table_name = 'feeds'").empty())
      return "";
    const std::vector<std::string> rows = read(query);
    return rows.empty() ? "" : rows.front();
  }

  /// The next round has to make the first copies.
  void begin_anew() {
    db.sql("SELECT pg_drop_replication_slot('s') FROM pg_replication_slots WHERE slot_name = 's'");
    // The visits have no key, so their copy cannot be resumed, and must not grow without a limit.
    db.sql("TRUNCATE visits; UPDATE checking SET visits = 0");
    empty_target();
  }

  void play_round(int round) {
    bank::Auditor auditor{reader(), between_audits()};
    to_source_.delay(random_() % 2 * 3ms);
    // Two faults are for the first copies. The auditor has to be there for the others.
    play_faults(2, /*rate=*/600, fmt::format("early{}", round));
    await([&] { return auditor.audits() > 0; });
    play_faults(faults_per_round - 2, /*rate=*/2500, fmt::format("late{}", round));
    compare();
    EXPECT_EQ(auditor.finish(), "");
    seen_["audits"] += auditor.audits();
  }

  Words some_jobs() { return {++runs_ % 3 == 0 ? "--jobs=2" : "--jobs=0"}; }

  /// The rate makes copies last through several faults.
  void restart(int rate = 2500) {
    process_ = std::make_unique<Process>(
        feed({"-v", "-h", to_source_.host(), "-s1", fmt::format("--backfill-rate={}", rate)}) +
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
    await([&] { return !ask_target("SELECT commits FROM walcat.feeds").empty(); });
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
    await([&] { return !is_read(db, "s") && is_released(); });
  }

  std::string last_words() const {
    const std::string log = process_->err();
    return log.substr(log.size() - std::min<std::size_t>(log.size(), 3000));
  }

  /// A new copy would mend what a loss or a repeat has done, and so hide it.
  void examine_log(const std::string& log) {
    for (const std::string& table : steady_)
      EXPECT_EQ(count(log, table + "\" is stale: row_missing"), 0U) << table;
    seen_["ranges of jobs"] += ranges_in(log);
  }

  /// It waits, because a new column during a reload would make the table stale, and so fall behind.
  void add_column(const std::string& name) {
    for (const char* table : {"checking", "savings"})
      db.sql(fmt::format("ALTER TABLE {} ADD {} int DEFAULT 1", table, name));
    await([&] {
      return ask_target(
                 fmt::format("SELECT 1 FROM walcat.tables WHERE state = 'copied' AND "
                             "table_name IN ('checking', 'savings') AND record NOT LIKE '%{}%'",
                             name))
          .empty();
    });
  }

  void reload() {
    const auto table = std::next(steady_.begin(), static_cast<int>(random_() % steady_.size()));
    must_run(walcat({"--reload=" + *table}), launch());
  }

  void note_copies() {
    // The publication has had twelve tables.
    if (ask_target("SELECT least(count(*), 12) FROM walcat.tables WHERE state <> 'copying'") !=
        "12")
      ++seen_["faults in a first copy"];
    if (!side_table().empty()) ++seen_["faults in a later copy"];
  }

  void await_commit() {
    const auto commits = [&] { return ask_target("SELECT commits FROM walcat.feeds"); };
    const std::string before = commits();
    if (holds_for(patience, [&] { return commits() == before && process_->running(); }))
      ADD_FAILURE() << "walcat commits nothing\n" << last_words();
  }

  void inflict_fault() {
    Faults faults = own_faults();
    faults.insert({{"SIGKILL", [&] { rerun(SIGKILL); }},
                   {"SIGTERM", [&] { rerun(SIGTERM); }},
                   {"cut from the source", [&] { to_source_.cut(); }},
                   {"crash of the source", [&] { crash(db); }}});
    if (due_.empty()) {
      for (const auto& [name, fault] : faults) due_.push_back(name);
      std::ranges::shuffle(due_, random_);
    }
    ++seen_[due_.back()];
    faults.at(due_.back())();
    due_.pop_back();
  }

  /// The publication may lack tables, columns and rows.
  void compare() {
    for (const std::string& table : db.session().column(
             "SELECT tablename FROM pg_publication_tables WHERE pubname = 'changing'")) {
      const auto published = [&](const char* expression) {
        return db.sql(fmt::format(
            "SELECT {} FROM pg_publication_tables WHERE (pubname, tablename) = ('changing', '{}')",
            expression, table));
      };
      const auto rows = [&](const bank::Auditor::Query& read, const std::string& condition) {
        std::vector<std::string> texts = read(
            fmt::format("SELECT concat({}) FROM public.{} WHERE {}",
                        published(R"(array_to_string(attnames, ', '' '', '))"), table, condition));
        std::ranges::sort(texts);
        return fmt::to_string(fmt::join(texts, "\n"));
      };
      EXPECT_EQ(
          difference(rows(reader(), "true"),
                     rows([&](const std::string& query) { return db.session().column(query); },
                          published("coalesce(rowfilter, 'true')"))),
          "")
          << table;
    }
    EXPECT_EQ(side_table(), "");
  }

  std::string side_table() const {
    return ask_target(
        "SELECT table_name FROM information_schema.tables WHERE table_schema = 'walcat' AND "
        "table_name LIKE 'copy%'");
  }

  unsigned seed_ = static_cast<unsigned>(setting("WALCAT_SEED", 1));
  std::mt19937 random_{seed_};
  Proxy to_source_{db.host()};
  ChangingTables tables_{db, seed_};
  std::set<std::string> steady_ = ChangingTables::steady();
  std::vector<std::string> due_;
  int runs_ = 0;
  std::unique_ptr<Process> process_;
  /// How often each thing has happened.
  std::map<std::string, std::size_t> seen_;
};

}  // namespace walcat::test
