#include "walcat/base/stored_json.hpp"

namespace walcat {
namespace {

// Parsed JSON takes up to 80 times the memory of its text, and nlohmann::json copies it by
// recursion. So the text's size and depth are checked before it is parsed.
bool is_within_bounds(std::string_view text) {
  constexpr std::ptrdiff_t deepest = 32;
  constexpr std::size_t most_names_and_values = 4'000'000;
  if (text.size() > largest_stored_json) return false;
  std::ptrdiff_t depth = 0;
  std::size_t names_and_values = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++at;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == '[' || c == '{' || c == ',' || c == ':') {
      if (c == '[' || c == '{') ++depth;
      if (depth > deepest || ++names_and_values > most_names_and_values) return false;
    }
  }
  return true;
}

}  // namespace

nlohmann::json parse_stored_json(std::string_view text) {
  if (!is_within_bounds(text)) return nlohmann::json::value_t::discarded;
  return nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
}

std::string in_ascii(const nlohmann::json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true);
}

}  // namespace walcat
