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
/// With few states the file is one JSON object, which every `store` replaces. With many it is a
/// log: each line has the JSON members and the states that have changed, and a checksum that
/// continues from the line before. Of a log's states, only the names stay in memory. Calls block.
class ResumeFile {
 public:
  struct Format {
    std::string_view noun;
    /// A log's format version. A single object has `log_version - 1`, or 1 if it has no states.
    int log_version = 0;
    bool object_has_checksum = false;
    std::string_view hint_if_damaged;
    /// With more bytes of states than this, the file is a log. It is also about the size of a line
    /// when the log is rewritten.
    std::uint64_t heaviest_object = std::uint64_t{64} << 10U;
  };

  ResumeFile(FileSystem& files, std::string path, const Format& format);

  /// For messages.
  const std::string& name() const { return name_; }

  /// Nothing if there is no file. `read_members` takes what the owner has stored beside the point,
  /// and may throw nlohmann::json::exception. Throws `refused` if the file is damaged, or from a
  /// later version.
  std::optional<Stored> load(const std::function<void(const nlohmann::json&)>& read_members);

  /// Notes changes to the states, which the next `store` writes.
  void change(const SourceStates& changes);
  bool has_changes() const { return has_changes_; }
  /// Makes `members`, which include the encoded point, and the noted changes durable. After a
  /// `write` error, the call may be repeated.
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

  /// A "weight" estimates bytes in the file, without JSON's escapes. `live_weight` counts only the
  /// current version of each state.
  struct Log {
    std::unique_ptr<File> file;
    Place end;
    nlohmann::json members = nlohmann::json::object();
    std::map<std::string, Entry> index;
    std::uint64_t live_weight = 0;
    std::uint64_t weight = 0;
    /// False for a log that the last run left, which may so far be only in the page cache.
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
