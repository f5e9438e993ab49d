// The relative links and the length of README.md and of the pages in docs.
#include <iterator>
#include <regex>
#include <set>
#include <sstream>

#include "support/fixture.hpp"

namespace walcat::test {
namespace {

/// The page without its fenced blocks.
std::string prose_of(const std::filesystem::path& page) {
  const std::string markdown = read_file(page);
  std::string prose;
  bool in_block = false;
  for (const std::string_view line : split(markdown, '\n')) {
    if (trim(line).starts_with("```")) in_block = !in_block;
    if (!in_block) prose.append(line).push_back('\n');
  }
  return prose;
}

/// The anchors that GitHub gives to the page's headings.
std::set<std::string> anchors_of(const std::filesystem::path& page) {
  const std::string prose = prose_of(page);
  const std::regex dropped{"^#+ |[^a-z0-9_ -]"};
  std::set<std::string> anchors;
  for (const std::string_view line : split(prose, '\n')) {
    if (!line.starts_with('#')) continue;
    std::string anchor = std::regex_replace(lower_case(line), dropped, "");
    std::ranges::replace(anchor, ' ', '-');
    anchors.insert(anchor);
  }
  return anchors;
}

std::set<std::filesystem::path> pages_of_manual() {
  std::set<std::filesystem::path> pages{source_dir() + "/README.md"};
  for (const auto& entry : std::filesystem::recursive_directory_iterator{source_dir() + "/docs"}) {
    if (entry.path().extension() == ".md") pages.insert(entry.path());
  }
  return pages;
}

TEST(Links, LeadToFilesAndHeadingsThatExist) {
  const std::regex link{R"(\]\(([^):#]*)(?:#([^)]*))?\))"};
  int seen = 0;
  for (const std::filesystem::path& page : pages_of_manual()) {
    const std::string prose = prose_of(page);
    for (std::sregex_iterator at{prose.begin(), prose.end(), link}, end; at != end; ++at, ++seen) {
      const auto target = at->str(1).empty() ? page : page.parent_path() / at->str(1);
      EXPECT_TRUE(std::filesystem::exists(target) &&
                  (at->str(2).empty() || anchors_of(target).contains(at->str(2))))
          << page << " has " << at->str();
    }
  }
  EXPECT_GE(seen, 100);
}

TEST(Links, TheIndexHasEveryGuideAndEveryPageOfTheReference) {
  const std::string index = read_file(source_dir() + "/docs/README.md");
  for (const std::filesystem::path& page : pages_of_manual()) {
    const std::string name = page.lexically_relative(source_dir() + "/docs");
    if (!name.starts_with("guides/") && !name.starts_with("reference/")) continue;
    EXPECT_TRUE(contains(index, "](" + name + ")")) << name;
  }
}

TEST(Manual, StaysUnder35000Words) {
  std::string text;
  for (const std::filesystem::path& page : pages_of_manual()) text += read_file(page);
  for (const auto& example : std::filesystem::directory_iterator{source_dir() + "/docs/examples"})
    text += read_file(example.path());
  std::istringstream words{text};
  EXPECT_LT(std::distance(std::istream_iterator<std::string>{words}, {}), 35'000);
}

}  // namespace
}  // namespace walcat::test
