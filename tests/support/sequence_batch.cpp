#include "support/sequence_batch.hpp"

#include <fmt/format.h>

#include "support/cluster.hpp"
#include "support/sequence_judge.hpp"
#include "support/sequence_player.hpp"
#include "support/sequence_target.hpp"
#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

/// The words of a text that look like the name of a sequence's table, such as s12_other.t1.
std::vector<std::string> tables_named_in(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_' && c != '.'; }, ' ');
  std::vector<std::string> names;
  for (const std::string_view word : split(text, ' ')) {
    const auto parts = split(word, '.');
    if (parts.size() > 1 && word[0] == 's' && word[1] >= '0' && word[1] <= '9')
      names.push_back(fmt::format("{}.{}", parts[0], parts[1]));
  }
  return names;
}

/// A message about a copy that has come too often; empty if there is none.
std::string endless_copy_in(const std::string& messages) {
  std::map<std::string_view, int> times;
  for (const std::string_view message : split(messages, '\n')) {
    const std::size_t at = message.find("copying table");
    if (at != std::string_view::npos && ++times[message.substr(at)] > 5)
      return std::string{message};
  }
  return {};
}

int seed_in(const std::string& schema) { return std::stoi(schema.substr(1)); }

class SequenceBatch {
 public:
  SequenceBatch(const std::string& bin, int version, Feed feed, Guard guard,
                const std::vector<int>& seeds)
      : db_({.bin = bin,
             .settings = "timezone = UTC\nallow_in_place_tablespaces = on\njit = off\n"
                         "deadlock_timeout = 50ms\nwal_init_zero = off"}),
        setting_(setting_of(seeds.front(), version)),
        feed_(feed),
        masks_(guard == Guard::mask) {
    write_file(folder_ / "key", "0123456789abcdef");
    if (feed == Feed::duckdb) {
      target_ = warehouse_target(Warehouse::Kind::file);
    } else if (feed == Feed::ducklake) {
      target_ = warehouse_target(Warehouse::Kind::lake);
    } else if (feed != Feed::file) {
      target_ = postgresql_target(bin);
    }
    db_.sql("CREATE TABLESPACE elsewhere LOCATION ''");
    db_.sql("CREATE TABLESPACE passage LOCATION ''");
    db_.sql(read_file(source_dir() + "/tests/support/sequence_tables.sql"));
    db_.sql(read_file(source_dir() + "/tests/support/sequence_helpers.sql"));
    // Or the helpers would spend most of their time in the planner.
    db_.sql("SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off");
    if (setting_.publishing != Publishing::own) {
      db_.sql(fmt::format(
          "CREATE PUBLICATION everything FOR ALL TABLES WITH (publish_via_partition_root = {})",
          setting_.is_by_root));
    }
    for (const int seed : seeds) {
      Member& member = members_.try_emplace(seed, db_.session(), seed, version).first->second;
      if (masks_) member.judge.expect_masks();
    }
  }

  /// Returns walcat's last words if it stops where it should not.
  std::optional<std::string> run() {
    for (std::size_t phase = 0; phase < 3; ++phase) {
      if (auto stop = play(phase)) return stop;
      if (auto stop = phase > 0 ? verify(/*is_drained=*/false) : std::nullopt) return stop;
      if (auto stop = drain()) return stop;
      if (auto stop = verify(/*is_drained=*/true)) return stop;
      if (auto stop = target_ ? read_target(*target_) : read_lines()) return stop;
    }
    return std::nullopt;
  }

  std::string story_of(int seed) const {
    const Member& member = members_.at(seed);
    return fmt::format("{}\n{}\n{}", fmt::join(options(), " "), member.player.script(),
                       member.output);
  }

  void add_to(Tally& tally) const {
    tally.counts["rightful stops"] += rightful_stops_;
    for (const auto& [seed, member] : members_) {
      const SequenceJudge::Counts& counts = member.judge.counts();
      ++tally.counts["sequences"];
      tally.counts["statements"] += member.player.statements();
      tally.counts["refused statements"] += member.player.refusals();
      tally.counts["copies"] += counts.copies + member.further_copies;
      tally.counts["needless copies"] += counts.needless_copies;
      tally.counts["sequences with needless copies"] += counts.needless_copies > 0 ? 1 : 0;
      tally.counts["tables hidden in doubt"] += static_cast<int>(counts.hidden_in_doubt.size());
      if (member.sequence.shape.is_ordinary) {
        ++tally.counts["ordinary sequences"];
        if (counts.needless_copies + member.further_copies > 0)
          tally.ordinary_seeds_with_needless_copies.push_back(seed);
      }
      const auto& fault = member.judge.fault();
      if (fault && fault->kind == "leaks" && member.may_have_lied) {
        ++tally.counts["exclusions lifted by a cure"];
      } else if (fault && fault->kind == "bad keys" && drops_a_generated_key(member)) {
        ++tally.counts["short keys of dropped tables"];
      } else if (fault) {
        ++tally.counts[fault->kind];
        tally.reports.push_back({seed, fault->kind + ": " + fault->text, story_of(seed)});
      } else if (members_.size() == 1) {
        tally.reports.push_back({seed, "", story_of(seed)});
      }
    }
  }

 private:
  /// By seed and name.
  using Tables = std::map<int, std::map<std::string, nlohmann::json>>;

  struct Member {
    Member(Sql& session, int seed, int version)
        : sequence(seed, version), player(session, sequence) {}

    Sequence sequence;
    SequencePlayer player;
    SequenceJudge judge;
    std::string output;
    /// It has answered a stop with --keep-table or --keep-column, whether or not that was true.
    bool may_have_lied = false;
    /// Of tables that a target had already.
    int further_copies = 0;
  };

  /// Neither the stream nor the catalog then shows that the key had a generated column.
  static bool drops_a_generated_key(const Member& member) {
    const std::string& script = member.player.script();
    const std::size_t key = script.find("STORED, DROP CONSTRAINT");
    return key != std::string::npos && contains(script.substr(key), "\nDROP ");
  }

  Words options() const {
    Words words{"--format=json", "--values=text", "--backfill", "--reload-stale"};
    if (target_) words = {"--to=" + target_->address(), "--verbose"};
    if (!setting_.has_exclusions) return words;
    const Words guard = masks_
                            ? Words{"--mask=t.secret=email", "--mask-key-file=" + folder_ / "key"}
                            : Words{"--exclude-column=t.secret"};
    return words + Words{"--exclude-table=hidden"} + guard +
           Words{answers_.begin(), answers_.end()};
  }

  Words command() const {
    Words words{walcat_program(), "-dpostgres", "-Ss"};
    if (!target_) {
      words = words + Words{"--create-slot", "--if-not-exists", "--start", "--exactly-once", "-f",
                            folder_ / "out"};
    }
    if (setting_.publishing != Publishing::own) {
      words.emplace_back("--publication=everything");
    } else {
      for (const auto& [seed, member] : members_)
        words.push_back("--publication=" + member.sequence.schema());
    }
    return words + options();
  }

  /// A live run may stop, because the drain that follows meets the same obstacle. It may not crash.
  std::optional<std::string> play(std::size_t phase) {
    constexpr int sequences_in_a_run = 8;
    Launch hurried{.environment = db_.environment()};
    hurried.environment["WALCAT_TEST_SPEEDUP"] = "40";
    for (auto next = members_.begin(); next != members_.end();) {
      std::optional<Process> live;
      if (feed_ == Feed::live_target && phase > 0) {
        await([&] { return !db_.active("s"); });
        live.emplace(command(), hurried);
        await([&] { return contains(live->err(), "streaming initiated") || !live->running(); });
      }
      for (int left = sequences_in_a_run; left > 0 && next != members_.end(); --left)
        (next++)->second.player.play(phase);
      if (!live) continue;
      const Outcome outcome = live->stop(++live_runs_ % 2 == 0 ? SIGKILL : SIGTERM);
      read_messages(outcome.err);
      if (outcome.status > 1 && outcome.status != 128 + SIGKILL && outcome.status != 128 + SIGTERM)
        return fmt::format("status {}: {}", outcome.status, outcome.err);
    }
    return std::nullopt;
  }

  std::optional<std::string> drain() {
    db_.sql("SELECT pg_stat_force_next_flush()");  // As if some seconds had passed.
    for (;; ++rightful_stops_) {
      await([&] { return !db_.active("s"); });
      Process process{command() + Words{"--drain"}, {.environment = db_.environment()}};
      const Instant limit = Clock::now() + patience;
      std::string looping;
      const auto has_ended = [&] {
        looping = endless_copy_in(process.err());
        if (Clock::now() > limit) looping = "no end";
        return !process.running() || !looping.empty();
      };
      if (target_) await(has_ended, 2 * patience);
      const Outcome outcome = looping.empty() ? process.wait(4min) : process.stop(SIGKILL);
      read_messages(outcome.err);
      if (!looping.empty()) return "the drain goes on: " + looping;
      if (auto leak = find_marks(outcome.err, "the log")) return leak;
      if (outcome.status == 0) return std::nullopt;
      const std::string error =
          outcome.err.substr(std::min(outcome.err.rfind("walcat: error"), outcome.err.size()));
      const std::vector<std::string> tables = tables_named_in(error);
      if (outcome.status != 1 || tables.empty() || !cure(error, tables))
        return fmt::format("status {}: {}", outcome.status, error.empty() ? outcome.err : error);
    }
  }

  /// Whatever the backlog holds, --verify may not find a difference. Without one it has to be sure.
  std::optional<std::string> verify(bool is_drained) {
    if (!target_) return std::nullopt;
    await([&] { return !db_.active("s"); });
    const Outcome outcome =
        test::run(command() + Words{"--verify"}, {.environment = db_.environment()});
    if (outcome.status == 0 || (outcome.status == 1 && !is_drained)) return std::nullopt;
    std::string report;
    for (const std::string_view line : split(outcome.out, '\n')) {
      if (!contains(line, ": equal") && (is_drained || !contains(line, ": unknown")))
        report.append(line) += '\n';
    }
    return fmt::format(
        "--verify {} the drain: {}", is_drained ? "after" : "before",
        report.empty() ? outcome.err.substr(outcome.err.rfind("walcat: error")) : report);
  }

  /// walcat rightly stops at a change that nothing identifies, and at one of a partition that may
  /// have had an excluded parent or column too. False if this is no such stop.
  bool cure(const std::string& error, const std::vector<std::string>& tables) {
    Member& member = members_.at(seed_in(tables.front()));
    if (target_ && target_->create_missing_type(error)) return true;
    // A table of another sequence may have given the excluded column the name of a key's column.
    if (contains(error, "--key")) {
      return member.player.cure_identities() ||
             (setting_.has_exclusions &&
              answer(member,
                     fmt::format("--keep-column={0}.id,{0}.ident,{0}.part,{0}.n", tables.front())));
    }
    if (contains(error, "does not fit") || contains(error, "is partitioned by it")) {
      const std::string_view column =
          split(std::string_view{error}.substr(error.find("column \"")), '"')[1];
      return answers_.insert(fmt::format("--exclude-column={}.{}", tables.front(), column)).second;
    }
    if (contains(error, "--keep-column"))
      return answer(member,
                    fmt::format("--keep-column={}.{}", tables.front(), split(error, '"')[1]));
    if (!contains(error, "was a partition of")) return false;
    // The option also lifts an exclusion that the table has from its own sequence.
    if (contains(member.player.script(), "hidden")) member.may_have_lied = true;
    return answers_.insert("--keep-table=" + tables.front()).second;
  }

  bool answer(Member& member, const std::string& option) {
    member.may_have_lied = true;
    return answers_.insert(option).second;
  }

  void read_messages(const std::string& messages) {
    for (const std::string_view message : split(messages, '\n')) {
      const bool may_tell_of_hiding = setting_.has_exclusions && contains(message, "warning") &&
                                      !contains(message, "stale") && !contains(message, "target");
      for (const std::string& table : tables_named_in(std::string{message})) {
        Member& member = members_.at(seed_in(table));
        member.output.append(message.substr(0, 400)) += '\n';
        if (contains(message, "copying table") && !message.ends_with("(new)"))
          ++member.further_copies;
        if (may_tell_of_hiding) member.judge.allow_hiding(table);
      }
    }
  }

  static std::optional<std::string> find_marks(const std::string& text, std::string_view place) {
    const std::size_t at = lower_case(text).find("hush");
    if (at == std::string::npos) return std::nullopt;
    return fmt::format("{} has a secret: {}", place,
                       text.substr(at - std::min<std::size_t>(at, 200), 400));
  }

  std::optional<std::string> read_lines() {
    const std::string output = read_file(folder_ / "out");
    const std::size_t begin = std::exchange(judged_bytes_, output.size());
    for (const std::string_view text : split(std::string_view{output}.substr(begin), '\n')) {
      if (text.empty()) continue;
      const auto line = nlohmann::json::parse(text);
      if (line.at("schema") == "anchors") continue;
      Member& member = members_.at(seed_in(line.at("schema")));
      member.output.append(text.substr(0, 400)) += '\n';
      member.judge.read(line);
    }
    compare(published_tables());
    return find_marks(read_file(folder_ / "out.walcat"), "the checkpoint");
  }

  std::optional<std::string> read_target(SequenceTarget& target) {
    Tables published = published_tables();
    for (auto& [seed, member] : members_) member.judge.forget_tables();
    const auto tables = target.tables();
    for (const auto& [name, table] : tables) {
      auto& own = published[seed_in(name)];
      // A parent that was published earlier is kept as a plain table, which can have no partitions.
      if (own.contains(name) && table.contains("definition")) {
        nlohmann::json& ancestry = own.at(name).at("definition").at("ancestry");
        if (std::ranges::any_of(tables_named_in(ancestry.dump()),
                                [&, &leaf = name](const std::string& above) {
                                  return above != leaf && tables.contains(above);
                                }))
          ancestry = table.at("definition").at("ancestry");
      }
      members_.at(seed_in(name))
          .judge.read_table(table, own.contains(name) ? &own.at(name) : nullptr);
    }
    compare(std::move(published));
    const std::string own_rows = target.own_rows();
    for (const std::string_view row : split(own_rows, '\n')) {
      if (contains(lower_case(std::string{row}), "hush") || row.starts_with("side table"))
        return fmt::format("the schema walcat has {}", row);
    }
    return std::nullopt;
  }

  Tables published_tables() {
    Tables tables;
    for (const std::string& text : db_.session().column("SELECT published_tables()")) {
      auto table = nlohmann::json::parse(text);
      const std::string name = table.at("name");
      tables[seed_in(name)][name] = std::move(table);
    }
    return tables;
  }

  void compare(Tables tables) {
    for (auto& [seed, member] : members_) {
      member.judge.compare(tables[seed]);
      member.output += "-- the run ends\n";
    }
  }

  Cluster db_;
  TempDir folder_;
  Setting setting_;
  Feed feed_;
  bool masks_;
  std::unique_ptr<SequenceTarget> target_;
  int live_runs_ = 0;
  std::map<int, Member> members_;
  std::size_t judged_bytes_ = 0;
  int rightful_stops_ = 0;
  /// The options with which it has answered stops.
  std::set<std::string> answers_;
};

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): it halves the seeds
void run_sequences(const std::string& bin, int version, Feed feed, Guard guard,
                   const std::vector<int>& seeds, Tally& tally) {
  std::optional<SequenceBatch> batch{std::in_place, bin, version, feed, guard, seeds};
  const std::optional<std::string> stop = batch->run();
  if (!stop) {
    batch->add_to(tally);
    return;
  }
  const std::string story = seeds.size() == 1
                                ? batch->story_of(seeds.front())
                                : fmt::format("in the batch of seeds {}", fmt::join(seeds, " "));
  batch.reset();

  // A stop must not hide the other sequences, so they run again without the one that it names,
  // or else in two halves. A walcat that always stops is not worth that time.
  const int stops_before = tally.counts["wrong stops"];
  if (seeds.size() > 1 && stops_before < 20) {
    std::vector<int> order = seeds;
    auto middle = order.begin() + (std::ssize(order) / 2);
    if (const auto tables = tables_named_in(*stop); !tables.empty()) {
      std::iter_swap(order.begin(), std::ranges::find(order, seed_in(tables.front())));
      middle = order.begin() + 1;
    }
    run_sequences(bin, version, feed, guard, {order.begin(), middle}, tally);
    run_sequences(bin, version, feed, guard, {middle, order.end()}, tally);
  }
  if (tally.counts["wrong stops"] > stops_before) return;
  ++tally.counts["wrong stops"];
  tally.reports.push_back({seeds.front(), "wrong stops: " + *stop, story});
}

}  // namespace walcat::test
