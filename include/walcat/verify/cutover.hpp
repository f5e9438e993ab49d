#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "walcat/pg/replication/system.hpp"
#include "walcat/verify/feed.hpp"

namespace walcat::verify {

/// Makes sure that the target has all that the source has, and that the source stays as it is. A
/// temporary slot of its own shows the changes, whether or not the feed has taken them.
class Cutover {
 public:
  /// The source has to be quiet from here on. The feed must outlive this object.
  Cutover(const Feed& feed, Waiter& waiter);

  /// Returns when the target has everything. `drain` runs the feed if nobody else does.
  void await_target(const std::function<void()>& drain);

  // These are for after `await_target`.
  const target::TableRecords& records() const { return contents_.records; }
  std::size_t count_tables() const { return tables_->parts().size(); }
  /// Throws `refused` if the target has lost a table or a column. It reads no rows.
  void require_columns();
  /// The names of what the feed does not copy, by its kind, such as "unpublished tables".
  std::map<std::string, std::vector<std::string>> find_uncopied() const;
  /// Throws `refused` if the source has changed since the start, or is about to.
  void finish();

 private:
  struct Obstacle {
    std::string text;
    /// A running feed is sure to be working on it.
    bool is_in_progress = true;
  };

  /// Nothing if the target has everything.
  std::optional<Obstacle> find_obstacle();
  void require_no_writers();
  void require_all_operations();
  /// The end of the last transaction since the previous call that has one of these kinds of
  /// pgoutput's messages; 0/0 if there is none.
  Lsn take_changes(std::string_view kinds);

  const Feed& feed_;
  Waiter& waiter_;
  pg::ReplicationConnection replication_;
  pg::Connection source_;
  std::string slot_;
  /// The target has all changes once it has reached this position.
  Lsn needed_;
  target::Database::Contents contents_;
  std::unique_ptr<FeedTables> tables_;
};

}  // namespace walcat::verify
