#pragma once

#include <map>
#include <string>
#include <vector>

#include "walcat/target/postgresql/sequences.hpp"
#include "walcat/target/postgresql/session.hpp"
#include "walcat/target/record.hpp"

namespace walcat::target::postgresql {

/// Prepares a target for the application's writes. The feed may be running.
class Takeover {
 public:
  Takeover(const Settings& settings, std::string slot, SourceConnection& source, Waiter& waiter)
      : slot_(std::move(slot)),
        source_(source),
        session_(parameters_of(settings), source.connection(), waiter) {}

  /// Remembers where the source's sequences are. Throws `refused` if it may not read one.
  void note_sequences(const TableRecords& records);
  /// Throws `refused` if one of them has moved since.
  void require_unused_sequences(const TableRecords& records);

  /// Throws `refused` unless each of the target's sequences has reached the source's.
  void set_sequences(const TableRecords& records);

  /// The names of the source's objects that the target lacks, by their kind, such as "indexes".
  std::map<std::string, std::vector<std::string>> find_lacking_objects();

  /// The SQL that removes what the feed has stored.
  std::string removal();

 private:
  Rows query(const std::string& sql, std::vector<Parameter> parameters = {});

  std::string slot_;
  SourceConnection& source_;
  Session session_;
  Sequences sequences_{session_, source_, /*wraps_around=*/true};
  Sequences::Positions noted_;
};

}  // namespace walcat::target::postgresql
