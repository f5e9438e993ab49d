#pragma once

#include <string>
#include <string_view>

#include "walcat/base/child.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/sink/command/settings.hpp"

namespace walcat::sink::command {

/// A batch as a command's standard input: a file in memory that cannot be changed. With a pipe, a
/// command could get half a line if walcat died, and take it for the end.
class BatchFile {
 public:
  /// Throws `write`.
  BatchFile(std::string id, std::string_view bytes);

  const std::string& id() const { return id_; }
  std::size_t size() const { return size_; }
  /// Opens it anew, because a process that an earlier attempt left may still move its offset.
  Descriptor open() const;

 private:
  std::string id_;
  std::size_t size_;
  Descriptor file_;
};

/// Runs the user's command. Its calls block.
class Runner {
 public:
  Runner(const Settings& settings, std::string slot);

  /// Returns nothing if the command succeeds, and otherwise what it did instead.
  std::string run(const BatchFile& batch, unsigned attempt, Waiter& waiter);

 private:
  void warn_if_partly_read(const Descriptor& input, const BatchFile& batch);

  const Settings& settings_;
  std::string slot_;
  OrphanGuard guard_;
  bool has_warned_ = false;
};

}  // namespace walcat::sink::command
