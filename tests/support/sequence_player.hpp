#pragma once

#include <optional>
#include <string>

#include "support/sequence.hpp"
#include "support/sql.hpp"

namespace walcat::test {

/// Runs a sequence in a session that has had sequence_helpers.sql, and keeps the SQL that it ran.
class SequencePlayer {
 public:
  SequencePlayer(Sql& session, const Sequence& sequence) : session_(session), sequence_(sequence) {}

  /// Leaves the tables ready for walcat's look.
  void play(std::size_t phase);
  /// Gives REPLICA IDENTITY FULL to the tables whose changes nothing may identify. Returns whether
  /// there were any.
  bool cure_identities();

  /// Without the statements that the server refused.
  const std::string& script() const { return script_; }
  int statements() const { return statements_; }
  int refusals() const { return refusals_; }

 private:
  void enter();
  void run(Sequence::Transaction transaction);
  /// Returns the lines for the script, or nothing if the server refuses.
  std::optional<std::string> attempt(std::string statement);

  Sql& session_;
  const Sequence& sequence_;
  std::string script_;
  int statements_ = 0;
  int refusals_ = 0;
};

}  // namespace walcat::test
