#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "walcat/change/change.hpp"
#include "walcat/change/context.hpp"
#include "walcat/format/debezium/options.hpp"

namespace walcat::format::debezium {

/// Writes a record's "source" block and its times. The times are always the server's, so that a
/// record comes out the same each time. The block depends on the previous commit, which is
/// therefore stored with the resume point.
class SourceBlock {
 public:
  /// `database` is in UTF-8.
  SourceBlock(const Options& options, std::string_view database, const change::Context& context);

  void begin(const change::Transaction& transaction);
  void commit(const change::Transaction& transaction);
  /// Call this instead of `begin` and `commit` for a message that is not transactional.
  void pass_message(Lsn lsn);

  /// Appends the member "source", after a comma. `mark` is the value of its "snapshot", or empty.
  void append(std::string& out, std::string_view names, Lsn lsn, std::string_view mark) const;
  /// The members "ts_ms", "ts_us" and "ts_ns", each after a comma.
  const std::string& times() const { return times_; }
  std::int64_t milliseconds() const { return milliseconds_; }

 private:
  struct Commit {
    Lsn end;
    change::Time time;
  };

  void prepare(change::Time time, Lsn last_commit, std::optional<change::Xid> xid);
  void remember(Commit commit);

  change::Context context_;
  std::string name_;
  std::string database_;
  /// Debezium leaves "snapshot" null in the stream, and its default is "false".
  std::string_view no_mark_;
  Commit last_commit_;
  bool in_backfill_ = false;

  // What a transaction's records have in common, in the order in which it is written.
  std::string before_mark_;
  std::string before_sequence_lsn_;
  std::string before_names_;
  std::string before_lsn_;
  std::string times_;
  std::int64_t milliseconds_ = 0;
};

}  // namespace walcat::format::debezium
