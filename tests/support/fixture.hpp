#pragma once

#include <memory>
#include <string>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/cluster.hpp"
#include "support/process.hpp"
#include "walcat/base/text.hpp"

namespace walcat {
// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name
inline void PrintTo(const Lsn& lsn, std::ostream* stream) { *stream << lsn.text(); }
}  // namespace walcat

namespace walcat::test {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

/// Exit status 0 and not a word.
inline const Outcome silent_success{};

/// Matches an outcome with this exit status whose standard error says all of these.
template <typename... Texts>
auto exits(int status, const Texts&... texts) {
  return AllOf(::testing::Field("status", &Outcome::status, status),
               ::testing::Field("stderr", &Outcome::err, HasSubstr(texts))...);
}

/// The standard output of a run that has to have succeeded.
inline std::string out_of(const Outcome& outcome) {
  EXPECT_THAT(outcome, exits(0));
  return outcome.out;
}

/// An output, and how to find things in it.
struct Output {
  std::string plugin;
  Words words;
  std::string begin;
  std::string insert;
  std::string commit;
  std::string end_of_row;  ///< Of one that `ServerTest::insert` made.
};

/// The suites on delivery run once for each output, which WALCAT_OUTPUT names.
inline Output tested() {
  const char* const named = std::getenv("WALCAT_OUTPUT");
  const std::map<std::string, Output> outputs{
      {"raw", {"test_decoding", {}, "BEGIN", "INSERT", "COMMIT", "xxx'\n"}},
      {"json",
       {"pgoutput",
        {"--publication=p", "--format=json", "--transactions"},
        "begin",
        "insert",
        "commit",
        "null}\n"}},
      {"wal2json",
       {"pgoutput",
        {"--publication=p", "--format=wal2json", "-oformat-version=2"},
        "\"B\"",
        "\"I\"",
        "\"C\"",
        "}]}\n"}}};
  return outputs.at(named != nullptr ? named : "raw");
}

/// A server of its own, with the table t and the publication p, and a folder for output.
class ServerTest : public ::testing::Test {
 protected:
  explicit ServerTest(const Cluster::Options& options = {}) : db(options) {
    db.sql("CREATE TABLE t (id serial PRIMARY KEY, v text); CREATE PUBLICATION p FOR TABLE t");
  }

  /// walcat, on the database postgres and the slot s.
  static Words walcat(const Words& arguments) {
    return Words{walcat_program(), "-d", "postgres", "-S", "s"} + arguments;
  }
  /// Streams the slot s to `path`, or to `file`.
  static Words stream_to(const std::string& path, const Words& extra = {}) {
    return walcat({"--start", "-f", path}) + tested().words + extra;
  }
  Words stream(const Words& extra = {}) const { return stream_to(file, extra); }
  Words until_now() { return {"-E", db.wal_end().text()}; }

  Launch launch(int output = -1) const {
    return {.environment = db.environment(), .output = output};
  }
  /// With walcat's long waits, such as 30 seconds for a query, cut to a tenth.
  Launch hurried(int output = -1) const {
    Launch how = launch(output);
    how.environment["WALCAT_TEST_SPEEDUP"] = "10";
    return how;
  }
  Outcome run(const Words& command) const { return test::run(command, launch()); }

  /// Runs the command in the background, and returns once it holds the slot s.
  std::unique_ptr<Process> start(const Words& command, int output = -1) {
    auto process = std::make_unique<Process>(command, launch(output));
    await([&] { return db.active("s") || !process->running(); });
    return process;
  }

  /// Runs the command under strace, with these options for it.
  Outcome run_traced(const Words& options, const Words& command) const {
    Launch how = launch();
    how.environment["LSAN_OPTIONS"] = "detect_leaks=0";  // The leak check needs ptrace too.
    return test::run(Words{"strace", "-fy", "-o", folder / "trace"} + options + command, how);
  }

  /// One transaction.
  void insert(int rows, int width = 10) {
    db.sql(fmt::format("INSERT INTO t (v) SELECT repeat('x', {}) FROM generate_series(1, {})",
                       width, rows));
  }

  /// Creates the slot s, and the copy of it that `expected` reads.
  void create_slots(const std::string& plugin = tested().plugin) {
    db.create_slot("s", plugin);
    db.create_slot("reference", plugin);
  }

  /// All that a slot holds, as an undisturbed walcat writes it when given these words.
  std::string peek_with_walcat(const std::string& slot, const Words& words) {
    db.copy_slot(slot, "peeked");
    const std::string text = must_run(
        walcat({"--start", "-Speeked", "-f-", "--spool-size=0"}) + until_now() + words, launch());
    db.sql("SELECT pg_drop_replication_slot('peeked')");
    return text;
  }

  /// All that a slot holds, as the server's SQL interface decodes it. `options` are NAME=VALUE.
  std::string peek(const std::string& slot, const Words& options = {}) {
    if (!tested().words.empty()) return peek_with_walcat(slot, tested().words);
    std::string arguments;
    for (const std::string& option : options) {
      const auto equals = option.find('=');
      arguments += fmt::format(", '{}', '{}'", option.substr(0, equals), option.substr(equals + 1));
    }
    std::string text;
    for (const std::string& line : db.session().column(
             fmt::format("SELECT data FROM pg_logical_slot_peek_changes('{}', NULL, NULL{})", slot,
                         arguments))) {
      text.append(line).push_back('\n');
    }
    return text;
  }
  /// What one undisturbed run would write.
  std::string expected(const Words& options = {}) { return peek("reference", options); }
  /// What the next run would.
  std::string unconfirmed() {
    await([&] { return !db.active("s"); });
    return peek("s");
  }

  /// The names of all slots.
  std::string slots() {
    return db.sql("SELECT string_agg(slot_name, ' ' ORDER BY slot_name) FROM pg_replication_slots");
  }
  /// Needs server 13.
  void invalidate_slots() {
    db.sql("ALTER SYSTEM SET max_slot_wal_keep_size = 0");
    db.sql("SELECT pg_reload_conf()");
    await([&] {
      db.sql("SELECT txid_current(); SELECT pg_switch_wal(); CHECKPOINT");
      return db.slot("s", "wal_status") == "lost";
    });
    db.sql("ALTER SYSTEM RESET max_slot_wal_keep_size");
    db.sql("SELECT pg_reload_conf()");
  }
  /// The option that an error's hint ends with.
  static std::string accepting(const Outcome& refusal) {
    return std::string{trim(refusal.err.substr(refusal.err.rfind("--accept-gap=")))};
  }

  std::string output() const { return read_file(file); }
  void await_output(const std::string& content) const {
    await([&] { return output().size() >= content.size(); });
    ASSERT_EQ(difference(output(), content), "");
  }

  static Words plugin_options(const Words& options) {
    Words words;
    for (const std::string& option : options) words = words + Words{"-o", option};
    return words;
  }

  Cluster db;
  TempDir folder;
  std::string file = folder / "out";
};

}  // namespace walcat::test
