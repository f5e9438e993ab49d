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
  Sequences(Session& session, SourceConnection& source) : session_(session), source_(source) {}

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
    /// As last_value, in SQL, and is_called.
    std::pair<std::string, bool> position;
  };

  std::vector<Sequence> read_source(const TableRecords& records, bool is_thorough);
  void advance(const std::vector<Sequence>& sequences);
  void warn(const std::string& message, const std::string& hint = {});

  Session& session_;
  SourceConnection& source_;
  /// The positions that the target has been given.
  std::map<Name, std::pair<std::string, bool>> given_;
  std::set<std::string> warnings_;
  std::uint64_t rounds_ = 0;
};

}  // namespace walcat::target::postgresql
