#include <filesystem>
#include <iterator>
#include <map>
#include <regex>
#include <set>
#include <sstream>
#include <vector>

#include <gtest/gtest.h>

#include "support/files.hpp"
#include "support/programs.hpp"

namespace walcat::test {
namespace {

namespace fs = std::filesystem;

struct SourceFile {
  std::string path;
  /// Such as "pg/client".
  std::string folder;
  std::string text;
};

/// All but main.cpp and its like.
std::vector<SourceFile> source_files() {
  std::vector<SourceFile> files;
  for (const std::string& root : {source_dir() + "/src", source_dir() + "/include/walcat"}) {
    for (const auto& entry : fs::recursive_directory_iterator{root}) {
      const std::string folder = entry.path().lexically_relative(root).parent_path();
      if (entry.is_regular_file() && !folder.empty())
        files.push_back({entry.path(), folder, read_file(entry.path())});
    }
  }
  return files;
}

/// For each folder, itself and those that src/CMakeLists.txt lets it use.
std::map<std::string, std::set<std::string>> allowed_uses() {
  const std::string text = read_file(source_dir() + "/src/CMakeLists.txt");
  const std::regex declaration{
      R"(\nwalcat_folder\(([a-z][\w/]*)(?:\s+USES)?((?:\s+[a-z][\w/]*)*))"};
  std::map<std::string, std::set<std::string>> uses;
  for (std::sregex_iterator at{text.begin(), text.end(), declaration}, end; at != end; ++at) {
    std::istringstream words{at->format("$1 $2")};
    uses[at->str(1)] = {std::istream_iterator<std::string>{words}, {}};
  }
  return uses;
}

/// The first match in the file, or nothing.
std::string find_in(const SourceFile& file, const std::regex& pattern) {
  std::smatch match;
  return std::regex_search(file.text, match, pattern) ? match.str() : "";
}

TEST(Layers, IncludesPointOneWay) {
  const auto uses = allowed_uses();
  const std::regex include{R"(#include "walcat/([\w/]+)/)"};
  int checked = 0;
  for (const SourceFile& file : source_files()) {
    for (std::sregex_iterator at{file.text.begin(), file.text.end(), include}, end; at != end;
         ++at, ++checked) {
      EXPECT_TRUE(uses.at(file.folder).contains(at->str(1)))
          << file.path << " includes from " << at->str(1);
    }
  }
  EXPECT_GT(checked, 100);
}

TEST(Layers, TheEngineNamesNoSinkFormatPluginOrOption) {
  const std::regex name{R"(kafka|\bpipe|FileSink|json|pgoutput|test_decoding|--[a-z]|include-)",
                        std::regex::icase};
  int checked = 0;
  for (const SourceFile& file : source_files()) {
    if (file.folder != "engine") continue;
    EXPECT_EQ(find_in(file, name), "") << file.path;
    ++checked;
  }
  EXPECT_GT(checked, 10);
}

TEST(Layers, OnlyTheRegistryComparesTheNamesOfPlugins) {
  const std::regex comparison{R"x([=!]= "(pgoutput|test_decoding|wal2json)")x"};
  for (const SourceFile& file : source_files()) {
    EXPECT_EQ(find_in(file, comparison).empty(), !file.path.ends_with("/app/registry.cpp"))
        << file.path;
  }
}

}  // namespace
}  // namespace walcat::test
