#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "walcat/base/error.hpp"
#include "walcat/change/change.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/plugin/transcoder.hpp"
#include "walcat/source/snapshot/plan.hpp"

namespace walcat::source::snapshot {

/// Reads the rows of an exported snapshot, table after table.
class Reader {
 public:
  /// Takes up the snapshot, or a new one if `snapshot` is empty, and locks the tables. The
  /// connection must be in the server's encoding, and `parameters` are for its watchdog. Throws
  /// `refused` if some rows may not be read, and `snapshot_disturbed` if a table was altered first.
  Reader(pg::Connection& connection, const pg::Parameters& parameters, const std::string& snapshot,
         const Scope& scope);

  /// The next row that has arrived, valid until the next call. It never waits.
  std::optional<change::Change> next();
  /// The table of that row.
  change::Table& table() { return parts_[part_].table; }
  /// The next row as a line of COPY.
  std::optional<std::string_view> next_line();
  bool done() const { return part_ == parts_.size(); }
  /// Fires when `next` is worth calling again, after it has returned nothing.
  Watch watch() const;

  /// The catalog as of the snapshot. There is only one to take.
  change::CatalogUpdate take_catalog() { return std::move(catalog_); }
  const std::vector<Part>& parts() const { return parts_; }
  change::Time time() const { return time_; }
  /// By the server's statistics.
  std::uint64_t estimated_rows() const { return estimated_rows_; }

 private:
  /// How far the COPY of one relation has got.
  enum class Stage : std::uint8_t { idle, starting, rows, ending };

  void check_queries();
  /// Goes on as far as it can without reading the socket.
  std::optional<std::string_view> take_buffered();
  void begin_copy();
  void take_result(const pg::Result& result);
  Error lost_connection();
  Error failure(const std::string& message) const;

  pg::Connection& connection_;
  change::CatalogUpdate catalog_;
  std::vector<Part> parts_;
  change::Time time_;
  std::uint64_t estimated_rows_ = 0;

  std::size_t part_ = 0;
  std::size_t query_ = 0;  ///< Of that part.
  Stage stage_ = Stage::idle;
  pg::Buffer line_;
  std::string unescaped_;
  change::Row row_;
  plugin::Transcoder text_;
};

}  // namespace walcat::source::snapshot
