#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "walcat/base/file_system.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// A file with a resume point and its states, which keeps each `store` whole or not at all.
///
/// With few states it is one JSON object, which every `store` replaces. With many it is a log: each
/// line has the members and the states that have changed, and a checksum that continues that of the
/// line before. Only the names of a log's states stay in memory. Calls block.
class ResumeFile {
 public:
  struct Format {
    std::string_view noun;
    /// The one object has the version before this, or version 1 if it has no states.
    int log_version = 0;
    bool object_has_checksum = false;
    std::string_view hint_if_damaged;
    /// The most bytes of states in the one object, and about those in a line of a rewritten log.
    std::uint64_t heaviest_object = std::uint64_t{64} << 10U;
  };

  ResumeFile(FileSystem& files, std::string path, const Format& format);

  /// For messages.
  const std::string& name() const { return name_; }

  /// Nothing if there is no file. `read_members` takes what the owner has stored beside the point,
  /// and may throw nlohmann::json::exception. Throws `refused` if the file is damaged, or from a
  /// later version.
  std::optional<Stored> load(const std::function<void(const nlohmann::json&)>& read_members);

  /// For the next `store`.
  void change(const SourceStates& changes);
  bool has_changes() const { return has_changes_; }
  /// Makes the members, among them the point's, and the changes durable. After the error `write`,
  /// the call may be repeated.
  void store(nlohmann::json members);

 private:
  /// The end of a line of the log.
  struct Place {
    std::uint64_t offset = 0;
    std::uint32_t crc = 0;
  };

  struct Entry {
    /// Lines before this offset have outdated versions of the state.
    std::uint64_t offset = 0;
    std::uint64_t weight = 0;
  };

  /// Weights are about the bytes in the file, but leave out JSON's escapes.
  struct Log {
    std::unique_ptr<File> file;
    Place end;
    nlohmann::json members = nlohmann::json::object();
    std::map<std::string, Entry> index;
    std::uint64_t live_weight = 0;
    std::uint64_t weight = 0;
    /// What the last run has left may be in the page cache only.
    bool is_synced = false;

    void note(const SourceStates& changes, std::uint64_t offset);
  };

  static std::optional<nlohmann::json> read_line(const File& file, Place& place);
  void write_line(File& file, const nlohmann::json& line, Place& place) const;
  SourceStates read_log(std::unique_ptr<File> file);
  void for_each_state(const std::function<void(const std::string&, const std::string&)>& take);
  bool is_log_undisturbed() const;
  void write_object(nlohmann::json members);
  void write_log(const nlohmann::json& members);
  void append(const nlohmann::json& members);
  Error damaged(std::string_view why) const;

  FileSystem& files_;
  std::string path_;
  Format format_;
  std::string name_;
  /// Empty while the file is one object.
  Log log_;
  /// The changes that the log lacks. Without a log, these are all the states.
  SourceStates recent_;
  bool has_changes_ = false;
};

}  // namespace walcat::sink
