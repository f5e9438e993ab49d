#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "walcat/base/settings.hpp"

namespace walcat::plugin {

/// What a message is to its transaction.
enum class Role : std::uint8_t {
  begin,
  change,
  /// No part of a transaction, such as a table's description. These differ from connection to
  /// connection, so they are not counted.
  metadata,
  /// The last message of a transaction, or one that stands alone. After it is a place to resume.
  end,
};

/// The end of a transaction's commit record, spelled out in a message.
struct Stamp {
  Lsn end;
  /// The part of the message that spells it.
  std::size_t offset = 0;
  std::size_t size = 0;
};

/// How to tell, without decoding it, where the transactions of a plugin's output end.
struct Boundaries {
  /// Null if there is no telling.
  Role (*role_of)(std::string_view message) = nullptr;
  /// Whether every connection sends the same bytes for the same transaction.
  bool repeatable = false;

  /// For a plugin whose last message does not come with the commit's LSN. Null for others.
  Stamp (*stamp_of)(std::string_view message) = nullptr;
  /// The option that brings stamps about, if the user has not given it. They are then ours, and
  /// no part of the output.
  std::optional<PluginOption> stamp_option;

  /// For a plugin that puts a whole transaction in one message. Null for others.
  std::size_t (*changes_in)(std::string_view message) = nullptr;

  bool known() const { return role_of != nullptr; }
};

Boundaries boundaries_for(std::string_view plugin, const PluginOptions& options);

// One for each plugin that `boundaries_for` knows.
Boundaries test_decoding_boundaries(const PluginOptions& options);
Boundaries wal2json_boundaries(const PluginOptions& options);
Boundaries pgoutput_boundaries(const PluginOptions& options);

}  // namespace walcat::plugin
