#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/pg/client/parameters.hpp"
#include "walcat/target/partitions.hpp"

namespace walcat::target {

/// A query's result, with its text in UTF-8.
class Rows {
 public:
  Rows(pg::Result result, Encoding encoding)
      : result_(std::move(result)), encoding_(std::move(encoding)) {}

  int size() const { return result_.rows(); }
  std::string text(const char* column, int row = 0) const {
    return encoding_.to_utf8(result_.value(column, row));
  }
  /// The elements of an array without nulls.
  std::vector<std::string> list(const char* column, int row = 0) const;
  /// From the columns `nspname` and `name`.
  Name name(int row) const { return {text("nspname", row), text("name", row)}; }
  const pg::Result* operator->() const { return &result_; }

 private:
  pg::Result result_;
  Encoding encoding_;
};

/// A target's own way to the source, for what the stream does not tell. It shows the source as it
/// is today. It connects when it is asked, and only one thread may use it.
class SourceConnection {
 public:
  SourceConnection(pg::Parameters parameters, std::vector<std::string> publications, Waiter& waiter)
      : parameters_(std::move(parameters)),
        publications_(std::move(publications)),
        waiter_(waiter) {}

  /// For the next connection.
  void redirect(pg::Parameters parameters) { parameters_ = std::move(parameters); }
  /// Replaces a connection that is closed or old, as QueryWorker::renew does.
  pg::Connection& connection();
  /// The statements are in UTF-8. They print values in the styles of the stream.
  Rows query(const std::string& statements, std::string_view purpose);

  /// Reads all tables, with their types and the feed's publications.
  catalog::Update read_catalog();
  Partitions read_partitions(Oid table);
  /// Counts the rows that meet the SQL condition. Nothing if the source does not tell.
  std::optional<std::int64_t> count_rows(const Definition& table,
                                         std::string_view condition = "true");

 private:
  pg::Parameters parameters_;
  std::vector<std::string> publications_;
  Waiter& waiter_;
  std::optional<pg::Connection> connection_;
  Instant opened_;
};

}  // namespace walcat::target
