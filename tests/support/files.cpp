#include "support/files.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include <fmt/core.h>

namespace walcat::test {

namespace fs = std::filesystem;

TempDir::TempDir() {
  std::string pattern = (fs::temp_directory_path() / "walcat-XXXXXX").string();
  if (::mkdtemp(pattern.data()) == nullptr) throw std::runtime_error{"cannot create " + pattern};
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_file(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream{path}.rdbuf();
  return std::move(content).str();
}

void write_file(const std::string& path, std::string_view content) {
  std::ofstream{path} << content;
}

void append_file(const std::string& path, std::string_view content) {
  std::ofstream{path, std::ios::app} << content;
}

std::vector<std::string> generations(const std::string& path) {
  std::vector<std::string> paths;
  for (const auto& entry : fs::directory_iterator{fs::path{path}.parent_path()}) {
    const std::string name = entry.path().string();
    if (name.starts_with(path + ".") && std::isdigit(name.back()) != 0) paths.push_back(name);
  }
  std::ranges::sort(paths);
  paths.push_back(path);
  return paths;
}

std::string read_generations(const std::string& path) {
  std::string content;
  for (const std::string& generation : generations(path)) content += read_file(generation);
  return content;
}

std::size_t count(std::string_view text, std::string_view part) {
  std::size_t found = 0;
  for (auto at = text.find(part); at != std::string_view::npos;
       at = text.find(part, at + part.size())) {
    ++found;
  }
  return found;
}

std::string difference(std::string_view actual, std::string_view expected) {
  if (actual == expected) return {};
  const auto at =
      static_cast<std::size_t>(std::ranges::mismatch(actual, expected).in1 - actual.begin());
  const std::size_t from = at - std::min<std::size_t>(at, 100);
  return fmt::format("{} bytes instead of {}, differing at {}:\n{}\n-- instead of --\n{}",
                     actual.size(), expected.size(), at, actual.substr(from, 300),
                     expected.substr(from, 300));
}

}  // namespace walcat::test
