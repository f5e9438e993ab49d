#pragma once

#include <string>
#include <vector>

#include <fmt/core.h>

#include "bench/bench.hpp"

namespace walcat::bench {

/// A server for measuring what tables cost, with the publication "everything".
class TableServer : public test::Cluster {
 public:
  explicit TableServer(int rounds)
      : Cluster({.settings = "autovacuum = off\nmax_wal_size = 16GB"}), rounds_(rounds) {
    sql("CREATE PUBLICATION everything FOR ALL TABLES");
  }

  /// Runs the statement for each number, which stands for %1$s in it, in a transaction of its own.
  void repeat(int first, int last, const std::string& statement) {
    sql(fmt::format(
        "DO $$ BEGIN FOR n IN {}..{} LOOP EXECUTE format('{}', n); COMMIT; END LOOP; END $$", first,
        last, statement));
  }

  /// Makes "base" a new slot.
  void begin_backlog(const std::string& plugin) {
    slot("base", "pg_drop_replication_slot(slot_name)");
    create_slot("base", plugin);
  }

  test::Words command(const test::Words& words) const {
    using test::operator+;
    return test::Words{test::walcat_program(), "-dpostgres", "-Sreading", "--start", "-f", file} +
           words;
  }

  /// Empties the file, and makes "reading" a new copy of "base", or leaves it for walcat to create.
  void rewind(bool copies_base = true) {
    test::await([&] { return !active("reading"); });
    slot("reading", "pg_drop_replication_slot(slot_name)");
    if (copies_base) copy_slot("base", "reading");
    test::write_file(file, "");
  }

  /// The median seconds of a drain. With --create-slot it does not read "base".
  double time_drain(const test::Words& words, bool user_cpu_only = false) {
    using test::operator+;
    std::vector<double> seconds;
    for (int round = 0; round < rounds_; ++round) {
      rewind(std::ranges::count(words, "--create-slot") == 0);
      const Instant start = Clock::now();
      test::Process client{command(words + test::Words{"--drain"}), {.environment = environment()}};
      const test::Outcome outcome = client.wait(std::chrono::minutes{10});
      if (outcome.status != 0) throw std::runtime_error{outcome.err};
      seconds.push_back(user_cpu_only ? client.user_seconds() : seconds_since(start));
    }
    return median(seconds);
  }

  std::size_t lines_with(std::string_view text) const {
    return test::count(test::read_file(file), text);
  }

  test::TempDir output_folder;
  std::string file = output_folder / "out";

 private:
  int rounds_;
};

}  // namespace walcat::bench
