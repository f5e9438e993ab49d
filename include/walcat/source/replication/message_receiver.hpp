#pragma once

#include <string_view>
#include <utility>

#include "walcat/plugin/boundaries.hpp"
#include "walcat/plugin/plugin.hpp"
#include "walcat/source/source.hpp"

namespace walcat::source {

/// Describes a plugin's messages to the engine and passes them on, for a walsender or for jobs.
class MessageReceiver {
 public:
  struct Settings {
    plugin::Boundaries boundaries;
    /// If this is null, messages go to `out` as they are.
    plugin::MessageHandler* handler = nullptr;
    RecordWriter* out = nullptr;
    /// Whether to search a message for the changes that it holds.
    bool counts_changes = false;
  };

  explicit MessageReceiver(Settings settings) : settings_(std::move(settings)) {}

  /// The bytes must stay valid until `accept`.
  Message describe(Lsn lsn, std::string_view bytes);
  /// Passes the last message on.
  void accept();

 private:
  Settings settings_;
  Lsn lsn_;
  std::string_view bytes_;
  /// The part of the last message that the user has not asked for.
  plugin::CommitEndField omitted_;
};

}  // namespace walcat::source
