#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/change/change.hpp"
#include "walcat/pg/catalog/survey.hpp"
#include "walcat/pg/client/copy_reader.hpp"
#include "walcat/pg/client/parameters.hpp"
#include "walcat/plugin/transcoder.hpp"
#include "walcat/source/snapshot/plan.hpp"
#include "walcat/source/snapshot/selection.hpp"

namespace walcat::source::snapshot {

/// Begins a transaction for reading the tables, in an exported snapshot or else in a new one. The
/// connection must be in the server's encoding, and `parameters` are for its watchdog.
void take_up_snapshot(pg::Connection& connection, const pg::Parameters& parameters,
                      const std::string& snapshot, const Scope& scope);

/// Throws `snapshot_disturbed` if a wanted table has been attached or detached since the snapshot.
/// The server reports what publications contain now, which would then differ from the snapshot.
void require_same_parents(pg::Connection& connection, const pg::Survey& survey);

/// Reads the rows of the snapshot from `take_up_snapshot`, table after table.
class Reader {
 public:
  /// Locks the tables. Throws `refused` if some rows may not be read, and `snapshot_disturbed` if a
  /// table was altered first.
  Reader(pg::Connection& connection, std::vector<Part> parts);

  /// The next row that has arrived, valid until the next call. It never waits.
  std::optional<change::Change> next();
  /// Like `next`, but returns the row as a line of COPY.
  std::optional<std::string_view> next_line();
  bool done() const { return part_ == parts_.size(); }
  /// Fires when `next` is worth calling again, after it has returned nothing.
  Watch watch() const { return copy_.watch(); }

  const std::vector<Part>& parts() const { return parts_; }

 private:
  void check_queries();

  pg::Connection& connection_;
  pg::CopyReader copy_{connection_};
  plugin::Transcoder text_;
  std::vector<Part> parts_;

  std::size_t part_ = 0;
  std::size_t query_ = 0;  ///< An index into the current part's `relations`.
  std::string unescaped_;
  change::Row row_;
};

}  // namespace walcat::source::snapshot
