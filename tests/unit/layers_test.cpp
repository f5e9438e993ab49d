#include <filesystem>
#include <map>
#include <regex>

#include <gtest/gtest.h>

#include "support/files.hpp"
#include "support/programs.hpp"

namespace walcat::test {
namespace {

namespace fs = std::filesystem;

/// For each folder, the names of those that src/CMakeLists.txt lets it use.
std::map<std::string, std::string> allowed_uses() {
  const std::string text = read_file(source_dir() + "/src/CMakeLists.txt");
  const std::regex declaration{R"(\n *walcat_folder\((\w+)(?: USES)?([a-z ]*))"};
  std::map<std::string, std::string> uses;
  for (std::sregex_iterator at{text.begin(), text.end(), declaration}, end; at != end; ++at) {
    uses[at->str(1)] = at->format(" $1$2 ");
  }
  return uses;
}

TEST(Layers, IncludesPointOneWay) {
  const auto uses = allowed_uses();
  const std::regex include{R"(#include "walcat/(\w+)/)"};
  int checked = 0;
  for (const char* root : {"/src", "/include/walcat"}) {
    for (const auto& entry : fs::recursive_directory_iterator{source_dir() + root}) {
      const std::string folder = entry.path().parent_path().filename();
      if (!entry.is_regular_file() || folder == "src") continue;
      const std::string text = read_file(entry.path());
      for (std::sregex_iterator at{text.begin(), text.end(), include}, end; at != end; ++at) {
        EXPECT_NE(uses.at(folder).find(at->format(" $1 ")), std::string::npos)
            << entry.path() << " includes from " << at->str(1);
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 100);
}

}  // namespace
}  // namespace walcat::test
