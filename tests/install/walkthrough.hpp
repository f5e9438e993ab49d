// Follows a page of the manual on a server of its own.
//
// An `sh` block runs as the role that getting-started.md sets up, and an `sql` block as a
// superuser. Each must succeed and print the `text` block that follows it, or nothing if no such
// block follows. Any other block fails the test, unless a comment of the form
// `<!-- test: INSTRUCTION -->` deals with it. `Walkthrough::obey` has the instructions.
#pragma once

#include <deque>
#include <regex>
#include <thread>

#include "install/debezium_switch.hpp"
#include "support/broker.hpp"
#include "support/fixture.hpp"
#include "support/webhook.hpp"

namespace walcat::test {

/// A fenced block, or an instruction, whose language is "test".
struct PageStep {
  int line = 0;
  std::string language;
  std::string text;
};

inline std::deque<PageStep> read_steps(const std::string& page) {
  const std::string markdown = read_file(source_dir() + "/" + page);
  const std::regex fence{" *(?:```|~~~)(.*)"};
  const std::regex instruction{" *<!-- test: (.*) -->"};
  std::deque<PageStep> steps;
  bool in_block = false;
  int number = 0;
  for (const std::string_view view : split(markdown, '\n')) {
    const std::string line{view};
    ++number;
    std::smatch match;
    if (std::regex_match(line, match, fence)) {
      in_block = !in_block;
      if (in_block) steps.push_back({number, match[1], ""});
    } else if (in_block) {
      steps.back().text += line + "\n";
    } else if (std::regex_match(line, match, instruction)) {
      steps.push_back({number, "test", match[1]});
    }
  }
  if (steps.empty()) throw std::runtime_error{page + " has no commands"};
  return steps;
}

using Replacements = std::vector<std::pair<std::string, std::string>>;

inline std::string with_replacements(std::string text, const Replacements& replacements) {
  for (const auto& [pattern, by] : replacements)
    text = std::regex_replace(text, std::regex{pattern}, by);
  return text;
}

/// Hides what differs from run to run.
inline std::string masked(const std::string& output) {
  return with_replacements(output, {{"walcat: (waiting, because|copying .* has to wait).*\n", ""},
                                    {"[0-9A-F]+/[0-9A-F]+", "LSN"},
                                    {R"("xid":\d+)", R"("xid":XID)"},
                                    {R"(\d{4}-\d\d-\d\dT[\d:.]+)", "TIME"},
                                    {R"(\b\d{19}\b)", "CLUSTER"},
                                    {R"(\b\d{16}-)", "RUN-"},
                                    {R"([\d.]+ ?(B|kB|MB)\b)", "SIZE"},
                                    {R"(\b\d+s\b)", "SECONDS"},
                                    {R"((table,|sequences;) \d+ rows)", "$1 MANY rows"},
                                    {" +", " "}});
}

/// A reader of the manual, with a server and a shell.
class Walkthrough {
 public:
  explicit Walkthrough(int version = 19) : db_(new_server(version)) {
    std::filesystem::create_symlink(walcat_program(), home_ / "walcat");
    write_file(home_ / "python3",
               fmt::format("HOME={0}/home exec {0}/bin/python3 \"$@\"", duckdb_folder()));
    std::filesystem::permissions(home_ / "python3", std::filesystem::perms::owner_all);
    write_file(home_ / ".exports", "");
    db_->authenticate_by(access_rules);
  }

  /// Follows the first part of getting-started.md, on which every guide builds.
  void set_up() { follow("docs/getting-started.md", "end of the set-up"); }

  void follow(const std::string& page, const std::string& last_instruction = {}) {
    steps_ = read_steps(page);
    while (!steps_.empty()) {
      const PageStep step = take();
      SCOPED_TRACE(fmt::format("{}:{}", page, step.line));
      if (step.language != "test") {
        expect_shown(perform(step));
      } else if (step.text == last_instruction) {
        return;
      } else {
        obey(step.text);
      }
    }
  }

  Outcome shell(const std::string& commands) { return start_shell(commands)->wait(); }
  Outcome psql(const std::string& statements) { return psql_on(*db_, statements); }
  std::string file(const std::string& name) const { return read_file(home_ / name); }

  void start_streaming(const std::string& commands) {
    background_ = start_shell(commands);
    await([&] {
      if (!background_->running()) throw std::runtime_error{"it ended:\n" + background_->out()};
      return db_->sql("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'") == "1";
    });
  }
  /// What that command has printed so far.
  std::string streamed() const { return background_->out(); }
  Outcome stop_streaming() { return background_->stop(SIGINT); }
  Broker& start_broker() { return broker_.emplace(); }

 private:
  static constexpr const char* access_rules =
      "local replication postgres trust\nhost all walcat 127.0.0.0/8 md5";

  static std::unique_ptr<Cluster> new_server(int version) {
    // The manual begins from PostgreSQL's default settings. pg_upgrade needs a cluster of its own,
    // with the checksums that are the default from 18.
    Cluster::Options options{
        .bin = server_of_version(version),
        .settings = "wal_level = replica\nmax_wal_senders = 10\nmax_replication_slots = 10"};
    if (version < 18) options.initdb = Words{"--data-checksums"};
    return std::make_unique<Cluster>(options);
  }

  void obey(const std::string& instruction) {
    const std::string last_word = instruction.substr(instruction.rfind(' ') + 1);
    if (instruction.starts_with("skip, because ")) {
      take();
    } else if (instruction == "before version 19, and then restart the server") {
      const PageStep block = take();
      if (db_->major_version() >= 19) return;
      expect_shown(perform(block));
      db_->configure("");
    } else if (instruction.starts_with("exits ")) {
      expect_shown(perform(take()), std::stoi(last_word));
    } else if (instruction.starts_with("save as ")) {
      write_file(home_ / last_word, localized(take().text));
      std::filesystem::permissions(home_ / last_word, std::filesystem::perms{0600});
    } else if (instruction == "in the background") {
      start_streaming("exec " + take().text);
    } else if (instruction == "await the output, and press Ctrl-C") {
      await([&] { return count(background_->out(), "\n") >= count(steps_.at(0).text, "\n"); });
      expect_shown(stop_streaming());
    } else if (instruction == "allow it time") {
      repeat_until_shown(take());
    } else if (instruction == "on the standby" || instruction == "on the new server") {
      expect_shown(psql_on(*second_, take().text));
    } else if (instruction != "end of the set-up") {
      play(instruction);
    }
  }

  /// Does what the page leaves to the operator, or to bad luck.
  void play(const std::string& event) {
    if (event == "start the unit") {
      start_unit();
    } else if (event == "start a broker") {
      start_broker();
    } else if (event == "start Debezium under load") {
      debezium_ = std::make_unique<DebeziumUnderLoad>(*db_, start_broker(), connect_host_);
    } else if (event == "expect the topic to have missed nothing") {
      debezium_->expect_nothing_missed();
      EXPECT_EQ(stop_streaming(), silent_success);
    } else if (event == "start a web server") {
      webhook_ = std::make_unique<Webhook>();
    } else if (event == "expect two changes at the web server") {
      EXPECT_THAT(
          webhook_->requests(),
          AllOf(StartsWith("POST /hook "), ::testing::ContainsRegex("Idempotency-Key: [0-9]+-")));
      EXPECT_EQ(count(webhook_->requests(), R"({"op":")"), 2U);
    } else if (event == "start Redis") {
      redis_.emplace(Words{"redis-server", "--bind", db_->host(), "--dir", home_.path()});
      await([&] { return shell("redis-cli -h localhost PING").out == "PONG\n"; });
    } else if (event == "invalidate the slots") {
      invalidate_slots();
    } else if (event == "run pg_upgrade") {
      upgrade();
    } else if (event == "make a standby") {
      second_ = std::make_unique<Cluster>(
          Cluster::Options{.bin = server_of_version(18), .primary = db_.get()});
      both_hosts_ = db_->host() + "," + second_->host();
    } else if (event == "start the new server, and the application") {
      start_move();
    } else if (event == "stop the application") {
      application_.reset();
    } else if (event == "await the copy of the slot") {
      await_copy_of_slot();
    } else if (event == "fail over") {
      db_->stop(SIGQUIT);
      second_->promote();
      db_.swap(second_);
    } else {
      throw std::runtime_error{"no such instruction: " + event};
    }
  }

  PageStep take() {
    PageStep step = steps_.at(0);
    steps_.pop_front();
    return step;
  }

  Outcome perform(const PageStep& block) {
    if (block.language == "sh") return shell(block.text);
    if (block.language == "sql") return psql(block.text);
    throw std::runtime_error{fmt::format("no test runs the block in line {}", block.line)};
  }

  void expect_shown(const Outcome& outcome, int status = 0) {
    const bool shown = !steps_.empty() && steps_.front().language == "text";
    const std::string printed = outcome.out + outcome.err;
    EXPECT_EQ(outcome.status, status) << printed;
    EXPECT_EQ(masked(printed), masked(shown ? take().text : "")) << printed;
    std::smatch hint;
    if (std::regex_search(printed, hint, std::regex{"--accept-gap=\\S+"})) accept_gap_ = hint.str();
  }

  /// For a command that only looks at something, and that a person would type seconds later.
  void repeat_until_shown(const PageStep& block) {
    Outcome outcome;
    holds_for(patience, [&] {
      outcome = perform(block);
      return masked(outcome.out) != masked(steps_.at(0).text);
    });
    expect_shown(outcome);
  }

  /// Puts the test's addresses in the place of the page's, and the last hint's position.
  std::string localized(const std::string& text) const {
    return with_replacements(
        text, {{R"((localhost|127\.0\.0\.1):9092)",
                broker_ ? broker_->address() : "no-broker-was-started"},
               {R"((127\.0\.0\.1:)?9187)", metrics_host_ + ":9187"},
               {R"(127\.0\.0\.1:8080)", webhook_ ? webhook_->address() : "no-server-was-started"},
               {"localhost:8083", connect_host_ + ":8083"},
               {"localhost", db_->host()},
               {"newdb", second_ ? second_->host() : "no-server-was-started"},
               {"db1,db2", both_hosts_},
               {"--accept-gap=\\S+", accept_gap_}});
  }

  /// Exported variables last from one block to the next, as they do in a terminal.
  std::unique_ptr<Process> start_shell(const std::string& commands) const {
    const std::string script =
        "exec 2>&1; cd; PATH=~:$PATH; source .exports; set -eo pipefail\n"
        "trap 'export -p >~/.exports' EXIT\n" +
        localized(commands);
    return std::make_unique<Process>(Words{"bash", "-c", script},
                                     Launch{.environment = {{"HOME", home_.path()},
                                                            {"PGHOST", db_->host()},
                                                            {"PGPORT", std::to_string(test_port)},
                                                            {"no_proxy", "*"}}});
  }

  /// In the database app, once there is one.
  static Outcome psql_on(Cluster& server, const std::string& statements) {
    const std::string app = server.sql("SELECT datname FROM pg_database WHERE datname = 'app'");
    return run({server_of_version(18) + "/psql", "-XqAt", "-vON_ERROR_STOP=1",
                server.conninfo() + (app.empty() ? "" : " dbname=app")},
               {.input = statements});
  }

  /// Runs the command of the example unit with the example options, as systemd would for
  /// walcat@app.
  void start_unit() {
    const std::string unit = read_file(source_dir() + "/docs/examples/walcat@.service");
    const auto begin = unit.find("ExecStart=") + 10;
    write_file(home_ / "app.conf", localized(read_file(source_dir() + "/docs/examples/app.conf")));
    start_streaming("unset PGPASSWORD; exec " +
                    with_replacements(unit.substr(begin, unit.find("\nExecReload") - begin),
                                      {{"%i", "app"}, {"/etc/walcat", home_.path()}}));
    await([&] { return contains(file("app.jsonl"), "backfill_end"); });
  }

  void invalidate_slots() {
    psql("ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf()");
    await([&] {
      db_->sql("SELECT txid_current(); SELECT pg_switch_wal(); CHECKPOINT");
      return db_->sql("SELECT bool_and(wal_status = 'lost') FROM pg_replication_slots") == "t";
    });
    psql("ALTER SYSTEM RESET max_slot_wal_keep_size; SELECT pg_reload_conf()");
  }

  void start_move() {
    second_ = std::make_unique<Cluster>(Cluster::Options{.bin = server_of_version(19)});
    second_->authenticate_by(access_rules);
    psql("CREATE SEQUENCE order_ids OWNED BY orders.id");
    application_.emplace([conninfo = db_->conninfo() + " dbname=app"](const std::stop_token& stop) {
      Sql session{conninfo};
      for (int id = 3; !stop.stop_requested(); ++id) {
        session(
            fmt::format("INSERT INTO orders VALUES ({}, 'new'); UPDATE orders SET total = {} "
                        "WHERE id = 1; SELECT pg_sleep(0.002)",
                        id, id % 100));
      }
    });
  }

  void upgrade() {
    auto upgraded = std::make_unique<Cluster>(Cluster::Options{.bin = server_of_version(18)});
    db_->stop();
    upgraded->stop();
    const TempDir scratch;
    give_to_server_user(scratch.path());
    must_run({"env", "-C", scratch.path(), server_of_version(18) + "/pg_upgrade", "--no-sync",
              "-Upostgres", "-b", server_of_version(db_->major_version()), "-d", db_->data_dir(),
              "-D", upgraded->data_dir()},
             {.as_server_user = true});
    upgraded->start();
    db_ = std::move(upgraded);
    append_file(home_ / ".exports", fmt::format("export PGHOST={}\n", db_->host()));
  }

  /// A standby keeps its copy only once the slot has got as far as the standby's own horizon.
  /// Moving the slot by hand would be a gap, so the page's next command does the reading.
  void await_copy_of_slot() {
    const std::string feed = std::ranges::find(steps_, "sh", &PageStep::language)->text;
    await([&] {
      db_->sql("SELECT pg_log_standby_snapshot()");
      shell(feed);
      return second_->slot("app", "synced AND NOT temporary") == "t";
    });
  }

  TempDir home_;
  std::unique_ptr<Cluster> db_;
  /// A standby, or the server that the database moves to.
  std::unique_ptr<Cluster> second_;
  std::optional<std::jthread> application_;
  std::optional<Broker> broker_;
  std::unique_ptr<DebeziumUnderLoad> debezium_;
  std::unique_ptr<Webhook> webhook_;
  std::optional<Process> redis_;
  std::unique_ptr<Process> background_;
  std::deque<PageStep> steps_;
  std::string metrics_host_ = fresh_address();
  std::string connect_host_ = fresh_address();
  std::string both_hosts_;
  std::string accept_gap_;
};

}  // namespace walcat::test
