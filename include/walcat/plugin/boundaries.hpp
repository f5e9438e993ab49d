#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "walcat/base/lsn.hpp"
#include "walcat/change/role.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::plugin {

using change::Role;

/// The end of a transaction's commit record, spelled out in a message.
struct CommitEndField {
  Lsn end;
  /// The part of the message that spells it.
  std::size_t offset = 0;
  std::size_t size = 0;
};

/// The time of a commit, spelled out at the end of a message.
struct CommitTimeField {
  /// In microseconds since any epoch; 0 if the message has none.
  std::uint64_t time = 0;
  std::size_t size = 0;
};

/// How to tell, without decoding it, where the transactions of a plugin's output end.
struct Boundaries {
  /// Null if the messages do not show it.
  Role (*role_of)(std::string_view message) = nullptr;
  /// Whether every connection sends the same bytes for the same transaction.
  bool repeatable = false;

  /// Whether a transaction may come with the message once, and without it the next time. May be
  /// null.
  bool (*is_unsteady)(std::string_view message) = nullptr;
  /// Finds the commit's end in a transaction's last message. Null unless the plugin sends that
  /// message with another LSN than the commit's.
  CommitEndField (*commit_end_of)(std::string_view message) = nullptr;
  /// The option that makes the plugin send that field, if the user has not given it. The field is
  /// then left out of the output.
  std::optional<Option> commit_end_option;

  /// Finds the time in a message that ends a transaction. Null if the plugin has no such field.
  CommitTimeField (*commit_time_of)(std::string_view message) = nullptr;
  /// Only walcat has asked for that field, so it is left out of the output.
  bool hides_commit_time = false;

  /// Counts the changes in a message. Null unless the plugin puts a whole transaction in one.
  std::size_t (*changes_in)(std::string_view message) = nullptr;

  /// The user's option that has the plugin stream open transactions, if that hides the boundaries.
  std::string_view streaming_option;

  bool known() const { return role_of != nullptr; }
};

}  // namespace walcat::plugin
