#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "walcat/target/postgresql/session.hpp"
#include "walcat/target/record.hpp"

namespace walcat::target::postgresql {

/// Moves the target's sequences forward to where the source's are. The stream does not have them.
class Sequences {
 public:
  /// Each has last_value, in SQL, and is_called.
  using Positions = std::map<Name, std::pair<std::string, bool>>;

  /// With `wraps_around`, a sequence that cycles is also moved back.
  Sequences(Session& session, SourceConnection& source, bool wraps_around = false)
      : session_(session), source_(source), wraps_around_(wraps_around) {}

  Positions read_positions(const TableRecords& records);

  /// Runs a transaction of its own. A failure only warns, unless the target is lost or `is_last`.
  void follow(const TableRecords& records, bool is_last);

  bool has_warned() const { return !warnings_.empty(); }

 private:
  struct Sequence {
    Name name;
    /// The table and the column that it belongs to; empty for none.
    Name table;
    std::string column;
    bool ascends = true;
    Positions::mapped_type position;
    bool cycles = false;
  };

  std::vector<Sequence> read_source(const TableRecords& records, bool is_thorough);
  void advance(const std::vector<Sequence>& sequences);
  void warn(const std::string& message, const std::string& hint = {});

  Session& session_;
  SourceConnection& source_;
  bool wraps_around_;
  /// The positions that the target has been given.
  Positions given_;
  std::set<std::string> warnings_;
  std::uint64_t rounds_ = 0;
};

}  // namespace walcat::target::postgresql
