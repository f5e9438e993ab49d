#include <random>

#include <gmock/gmock.h>

#include "walcat/base/pattern_set.hpp"
#include "walcat/format/json_text.hpp"
#include "walcat/format/json_value.hpp"

namespace walcat::test {
namespace {

TEST(PatternSet, FindsJustThePatternsThatMatch) {
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed)
  const auto word = [&](const std::vector<std::string>& pieces) {
    std::string text;
    for (auto left = 1 + (random() % 3); left > 0; --left) text += pieces[random() % pieces.size()];
    return text;
  };
  const std::vector<std::string> in_patterns{"a", "B", "ab", "é", "*", "?", "[ab]", "\"A\"", "\\*"};
  PatternSet set;
  for (int count = 0; count < 300; ++count)
    set.add(Pattern::parse(word(in_patterns) + (count % 2 == 0 ? "." + word(in_patterns) : ""), 2)
                .value_or(Pattern{}));
  std::size_t matches = 0;
  for (int count = 0; count < 300; ++count) {
    const std::vector<std::string> in_names{"a", "A", "b", "B", "é", "*"};
    const std::vector names{word(in_names), word(in_names)};
    std::vector<const Pattern*> expected;
    for (const Pattern& pattern : set) {
      if (pattern.matches(names)) expected.push_back(&pattern);
    }
    ASSERT_EQ(set.matching(names), expected) << names[0] << "." << names[1];
    matches += expected.size();
  }
  EXPECT_GT(matches, 1000U);
}

TEST(ValueWriter, WritesACompositeAsAStringIfAFieldDoesNotFitItsType) {
  using value::Structure;
  using enum value::Type::Kind;
  for (const auto& [type, text] :
       std::vector<std::pair<value::Type, std::string>>{{{number}, R"-(("7},""x"":{""y"":1"))-"},
                                                        {{boolean}, "(yes)"},
                                                        {{json}, "({)"},
                                                        {{number, true}, R"-(("1,2"))-"}}) {
    const auto row = std::make_shared<Structure>(Structure{.kind = Structure::Kind::composite});
    row->parts.push_back({.type = type, .field_name = "f"});
    const change::Column column{.structure = row};
    format::ValueWriter values{change::Values::json, /*numbers_as_strings=*/false};
    std::string out;
    values.append(out, column, text);
    EXPECT_EQ(out, format::json_string(text));
    EXPECT_EQ(values.mismatched_column(), &column);
  }
}

}  // namespace
}  // namespace walcat::test
