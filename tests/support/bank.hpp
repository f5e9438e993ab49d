// Money that moves between tables, so that a part of a transaction, a loss or a repeat changes a
// sum.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "walcat/base/clock.hpp"

namespace walcat::test::bank {

/// The tables "cash" and "visits" have no key, and many equal rows. Each transaction adds a visit,
/// and counts it in an account.
inline constexpr const char* schema = R"(
  CREATE TABLE checking (id int PRIMARY KEY, balance int, visits int);
  CREATE TABLE savings (id int PRIMARY KEY, balance int);
  CREATE TABLE cash (balance int); ALTER TABLE cash REPLICA IDENTITY FULL;
  CREATE TABLE visits (door int);
  INSERT INTO checking SELECT generate_series(0, 299), 100, 0;
  INSERT INTO savings SELECT generate_series(0, 299), 100;
  INSERT INTO cash SELECT 5 FROM generate_series(1, 200))";

inline std::set<std::string> tables() { return {"checking", "savings", "cash", "visits"}; }

/// Makes transfers in the source, for as long as the thread lives.
std::jthread transfer(const std::string& conninfo, std::uint64_t seed);

/// Reads a target again and again, through any outage, from the time that the tables are copied.
class Auditor {
 public:
  /// Returns the first column of a query's rows, or throws.
  using Query = std::function<std::vector<std::string>(const std::string&)>;

  Auditor(Query query, Duration pause);

  /// Returns the first thing that was wrong, or nothing.
  std::string finish();
  std::size_t audits() const { return audits_; }

 private:
  void read(const std::stop_token& stop, const Query& query, Duration pause);

  std::string complaint_;
  std::atomic<std::size_t> audits_ = 0;
  std::jthread thread_;
};

}  // namespace walcat::test::bank
