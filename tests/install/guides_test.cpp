// Follows getting-started.md and each page in docs/guides on a server of its own.
//
// An `sh` block runs as the role that getting-started.md sets up, and an `sql` block as a
// superuser. Each must succeed and print the `text` block that follows it, or nothing if no such
// block follows. Any other block fails the test, unless a comment of the form
// `<!-- test: INSTRUCTION -->` deals with it. `Walkthrough::obey` has the instructions.
#include <deque>
#include <regex>

#include "support/broker.hpp"
#include "support/fixture.hpp"
#include "support/webhook.hpp"

namespace walcat::test {
namespace {

/// A fenced block, or an instruction, whose language is "test".
struct PageStep {
  int line = 0;
  std::string language;
  std::string text;
};

std::deque<PageStep> read_steps(const std::string& page) {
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

std::string with_replacements(std::string text, const Replacements& replacements) {
  for (const auto& [pattern, by] : replacements)
    text = std::regex_replace(text, std::regex{pattern}, by);
  return text;
}

/// Hides what differs from run to run.
std::string masked(const std::string& output) {
  return with_replacements(output, {{"[0-9A-F]+/[0-9A-F]+", "LSN"},
                                    {R"("xid":\d+)", R"("xid":XID)"},
                                    {R"(\d{4}-\d\d-\d\dT[\d:.]+)", "TIME"},
                                    {R"(\b\d{19}\b)", "CLUSTER"},
                                    {R"(\b\d{16}-)", "RUN-"},
                                    {R"([\d.]+ ?(B|kB|MB)\b)", "SIZE"},
                                    {R"(\b\d+s\b)", "SECONDS"},
                                    {" +", " "}});
}

/// A reader of the manual, with a server and a shell.
class Walkthrough {
 public:
  explicit Walkthrough(int version = 18) : db_(new_server(version)) {
    std::filesystem::create_symlink(walcat_program(), home_ / "walcat");
    write_file(home_ / ".exports", "");
    db_->authenticate_by("local replication postgres trust\nhost all walcat 127.0.0.0/8 md5");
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
  Outcome stop_streaming() { return background_->stop(SIGINT); }

 private:
  static std::unique_ptr<Cluster> new_server(int version) {
    // The manual begins from PostgreSQL's default settings. pg_upgrade needs a cluster of its own,
    // with the checksums that are the default of 18.
    Cluster::Options options{
        .bin = server_of_version(version),
        .settings = "wal_level = replica\nmax_wal_senders = 10\nmax_replication_slots = 10"};
    if (version < 18) options.initdb = Words{"--data-checksums"};
    return std::make_unique<Cluster>(options);
  }

  void obey(const std::string& instruction) {
    const std::string last_word = instruction.substr(instruction.rfind(' ') + 1);
    if (instruction.starts_with("skip the page, because ")) {
      steps_.clear();
    } else if (instruction.starts_with("skip, because ")) {
      take();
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
    } else if (instruction == "on the standby") {
      expect_shown(psql_on(*standby_, take().text));
    } else if (!instruction.starts_with("end of ")) {
      play(instruction);
    }
  }

  /// Does what the page leaves to the operator, or to bad luck.
  void play(const std::string& event) {
    if (event == "restart the server") {
      db_->configure("");
    } else if (event == "start the unit") {
      start_unit();
    } else if (event == "start a broker") {
      broker_.emplace();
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
    } else if (event == "drop the slot") {
      db_->sql("SELECT pg_drop_replication_slot('app')");
    } else if (event == "run pg_upgrade") {
      upgrade();
    } else if (event == "make a standby") {
      standby_ = std::make_unique<Cluster>(
          Cluster::Options{.bin = server_of_version(18), .primary = db_.get()});
      both_hosts_ = db_->host() + "," + standby_->host();
    } else if (event == "await the copy of the slot") {
      await_copy_of_slot();
    } else if (event == "fail over") {
      db_->stop(SIGQUIT);
      standby_->promote();
      db_.swap(standby_);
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
        text, {{"localhost:9092", broker_ ? broker_->address() : "no-broker-was-started"},
               {R"((127\.0\.0\.1:)?9187)", metrics_host_ + ":9187"},
               {R"(127\.0\.0\.1:8080)", webhook_ ? webhook_->address() : "no-server-was-started"},
               {"localhost", db_->host()},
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

  /// Runs the command of the example unit with the page's files, as systemd would for walcat@app.
  void start_unit() {
    const std::string unit = read_file(source_dir() + "/docs/examples/walcat@.service");
    const auto begin = unit.find("ExecStart=") + 10;
    start_streaming("unset PGPASSWORD; exec " +
                    with_replacements(unit.substr(begin, unit.find("\nExecReload") - begin),
                                      {{"%i", "app"}, {"/etc/walcat", home_.path()}}));
    await([&] { return contains(file("app.jsonl"), "snapshot_end"); });
  }

  void invalidate_slots() {
    psql("ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf()");
    await([&] {
      db_->sql("SELECT txid_current(); SELECT pg_switch_wal(); CHECKPOINT");
      return db_->sql("SELECT bool_and(wal_status = 'lost') FROM pg_replication_slots") == "t";
    });
    psql("ALTER SYSTEM RESET max_slot_wal_keep_size; SELECT pg_reload_conf()");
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
      return standby_->slot("app", "synced AND NOT temporary") == "t";
    });
  }

  TempDir home_;
  std::unique_ptr<Cluster> db_;
  std::unique_ptr<Cluster> standby_;
  std::optional<Broker> broker_;
  std::unique_ptr<Webhook> webhook_;
  std::optional<Process> redis_;
  std::unique_ptr<Process> background_;
  std::deque<PageStep> steps_;
  std::string metrics_host_ = fresh_address();
  std::string both_hosts_;
  std::string accept_gap_;
};

Words guide_names() {
  Words names;
  for (const auto& entry : std::filesystem::directory_iterator{source_dir() + "/docs/guides"})
    names.push_back(entry.path().stem());
  std::ranges::sort(names);
  return names;
}

/// The first block of the page that has this text.
std::string block_with(const std::string& page, const std::string& text) {
  for (const PageStep& step : read_steps(page)) {
    if (contains(step.text, text)) return step.text;
  }
  throw std::runtime_error{fmt::format("{} has no block with {}", page, text)};
}

TEST(GettingStarted, PrintsWhatItShowsAndLeavesNothingBehind) {
  Walkthrough reader;
  reader.follow("docs/getting-started.md");
  EXPECT_EQ(reader.psql("SELECT slot_name FROM pg_replication_slots UNION ALL "
                        "SELECT rolname FROM pg_roles WHERE rolname = 'walcat'"),
            silent_success);
}

TEST(GettingStarted, SetsUpARoleThatCanRunTheLastingCommandOfTheReadme) {
  Walkthrough reader;
  reader.set_up();
  reader.start_streaming("exec " + block_with("README.md", "--backfill"));
  await([&] { return contains(reader.file("app.jsonl"), "backfill_end"); });
  reader.psql("INSERT INTO orders VALUES (7)");
  await([&] { return contains(reader.file("app.jsonl"), R"("op":"insert")"); });
  EXPECT_EQ(reader.stop_streaming(), silent_success);
  EXPECT_EQ(count(reader.file("app.jsonl"), R"("op":"read")"), 2U);
}

class Guide : public ::testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(, Guide, ::testing::ValuesIn(guide_names()), [](const auto& test) {
  return with_replacements(test.param, {{"-", "_"}});
});

TEST_P(Guide, PrintsWhatItShows) {
  Walkthrough reader{GetParam() == "upgrading" ? 13 : 18};
  reader.set_up();
  reader.follow("docs/guides/" + GetParam() + ".md");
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

TEST(Warehouse, HoldsWhatTheTableHolds) {
  const std::string page = "docs/guides/warehouse.md";
  Walkthrough reader;
  reader.set_up();
  reader.follow(page, "end of the first load");
  const std::string rows =
      "SELECT concat_ws(' ', id, state, total, md5(note)) FROM orders ORDER BY id";
  // No random change touches order 99, so only the truncate can remove it.
  int round = 0;
  for (const char* before :
       {"", "INSERT INTO orders VALUES (99);", "TRUNCATE orders;",
        "ALTER TABLE orders REPLICA IDENTITY FULL;", "ALTER TABLE orders REPLICA IDENTITY DEFAULT;",
        "ALTER TABLE orders ALTER total TYPE numeric(18, 2) USING total + 1;"}) {
    SCOPED_TRACE(fmt::format("round {}", ++round));
    ASSERT_THAT(
        reader.psql(fmt::format("SELECT setseed(0.{}); {} {}", round, before, random_orders)),
        exits(0));
    ASSERT_THAT(
        reader.shell(block_with(page, "--drain") + block_with(page, "CREATE OR REPLACE TABLE")),
        exits(0));
    const Outcome table = reader.psql(rows);
    ASSERT_GT(count(table.out, "\n"), 5U);
    EXPECT_EQ(reader.shell(fmt::format("duckdb -list -noheader warehouse.duckdb \"{}\"", rows)),
              table);
  }
  const std::regex key_change_without_note{R"("old":\{"id":"\d+"\},"unchanged":\["note"\])"};
  EXPECT_TRUE(std::regex_search(reader.file("warehouse.jsonl"), key_change_without_note));
}

}  // namespace
}  // namespace walcat::test
