#pragma once

#include <atomic>
#include <functional>
#include <random>
#include <set>
#include <stop_token>
#include <string>

#include "support/cluster.hpp"

namespace walcat::test {

/// Runs statements again and again, through any error or outage.
std::jthread repeat(const std::string& conninfo, Duration pause,
                    const std::function<std::string()>& statements);

/// Random changes and DDL on the tables of the publication "changing", through any outage. Some
/// commits are streamed long before they are visible.
class ChangingTables {
 public:
  /// For the server.
  static constexpr const char* settings =
      "synchronous_standby_names = 'absent'\nsynchronous_commit = local\n"
      "logical_decoding_work_mem = 64kB\n";

  ChangingTables(Cluster& db, unsigned seed);

  /// They get no DDL, and are empty until `fill`.
  static std::set<std::string> steady() { return {"items", "pairs", "loose", "spread"}; }
  void fill();

  /// Changes the tables for as long as the threads live. Each other table gets DDL about once, so
  /// that no reload hides DDL that has gone unnoticed.
  std::vector<std::jthread> change();

 private:
  Cluster& db_;
  std::mt19937 random_;
};

}  // namespace walcat::test
