#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace walcat::test {

/// What came of some sequences.
struct Tally {
  /// By the words that a summary has for them, such as "wrong copies".
  std::map<std::string, int> counts;
  struct Report {
    int seed = 0;
    /// Empty if nothing is wrong.
    std::string fault;
    /// The SQL, walcat's messages and its lines.
    std::string story;
  };
  /// Of each sequence with a fault, and of a sequence that ran alone.
  std::vector<Report> reports;
  std::vector<int> ordinary_seeds_with_needless_copies;
};

enum class Feed : std::uint8_t {
  file,         ///< JSON lines, from runs between the sequences' phases.
  target,       ///< Another database, from the same runs.
  live_target,  ///< walcat also runs during the phases, and is stopped or killed now and then.
  duckdb,       ///< As `target`, and so is the next.
  ducklake,
};

/// How the column "secret" is protected, in the sequences that have exclusions.
enum class Guard : std::uint8_t { exclusion, mask };

/// Runs sequences of one `Setting` in a server of their own, with one walcat for all of them.
void run_sequences(const std::string& bin, int version, Feed feed, Guard guard,
                   const std::vector<int>& seeds, Tally& tally);

}  // namespace walcat::test
