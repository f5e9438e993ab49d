#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace walcat::test {

/// A new folder, removed with all that it holds.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  std::string path() const { return path_.string(); }
  std::string operator/(std::string_view name) const { return (path_ / name).string(); }

 private:
  std::filesystem::path path_;
};

/// Empty if there is no such file.
std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view content);
void append_file(const std::string& path, std::string_view content);

/// The rotated predecessors of a file in the order of their names, then the file.
std::vector<std::string> generations(const std::string& path);
std::string read_generations(const std::string& path);

std::size_t count(std::string_view text, std::string_view part);
/// Empty if the texts are equal; else where they part, without printing megabytes.
std::string difference(std::string_view actual, std::string_view expected);

}  // namespace walcat::test
