#include "walcat/format/debezium/vectors.hpp"

#include <cstdint>
#include <optional>

#include <fmt/core.h>

#include "walcat/base/text.hpp"
#include "walcat/format/debezium/numbers.hpp"
#include "walcat/format/json_text.hpp"

namespace walcat::format::debezium {
namespace {

/// Makes a JSON array of a list in brackets or braces. `append_item` returns false if it fails.
std::optional<std::string> json_list(std::string_view text, const auto& append_item) {
  if (text.size() < 2 || !contains("[{", text.substr(0, 1))) return std::nullopt;
  std::string list = "[";
  for (const std::string_view item : split(text.substr(1, text.size() - 2), ',')) {
    if (list.size() > 1) list += ',';
    if (!append_item(list, item)) return std::nullopt;
  }
  return list += ']';
}

}  // namespace

bool append_vector(std::string& out, const ColumnType& type, std::string_view text) {
  const auto list = json_list(text, [&](std::string& to, std::string_view item) {
    return type.kind == ColumnType::Kind::halfvec ? append_float<float>(to, item, "\"")
                                                  : append_float<double>(to, item, "\"");
  });
  if (list) out += *list;
  return list.has_value();
}

// Connect writes a map whose keys are not strings as a list of pairs.
bool append_sparse_vector(std::string& out, const ColumnType& type, std::string_view text) {
  const auto slash = text.rfind('/');
  const auto dimensions = parse_number<std::int32_t>(text.substr(slash + 1));
  if (!dimensions || (*dimensions > ColumnType::most_short_dimensions && !type.has_long_indexes()))
    return false;
  const auto pairs = json_list(text.substr(0, slash), [](std::string& to, std::string_view item) {
    const auto colon = item.find(':');
    const auto index = parse_number<std::int32_t>(item.substr(0, colon));
    if (!index) return false;
    append_number(to += '[', *index);
    const bool is_number = append_float<double>(to += ',', item.substr(colon + 1), "\"");
    to += ']';
    return is_number;
  });
  if (pairs) out += fmt::format(R"({{"dimensions":{},"vector":{}}})", *dimensions, *pairs);
  return pairs.has_value();
}

}  // namespace walcat::format::debezium
