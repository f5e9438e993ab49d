#include "walcat/plugin/wal2json/syntax.hpp"

#include <algorithm>
#include <optional>

#include "walcat/base/error.hpp"
#include "walcat/base/json.hpp"
#include "walcat/base/text.hpp"

namespace walcat::plugin::wal2json {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view xid_key = R"("xid":)";

/// The string that opens at `open`; nothing if it does not close.
std::optional<std::string_view> string_at(std::string_view text, std::size_t open) {
  for (std::size_t at = open == npos ? npos : open + 1; at < text.size(); ++at) {
    if (text[at] == '"') return text.substr(open + 1, at - open - 1);
    if (text[at] == '\\') ++at;
  }
  return std::nullopt;
}

std::vector<std::string_view> names_in_format_1(std::string_view change) {
  std::vector<std::string_view> names;
  const auto of_new_row = change.find(R"("columnnames":)");
  auto at = change.find('[', of_new_row != npos ? of_new_row : change.find(R"("keynames":)"));
  while ((at = change.find_first_of("\"]", at)) != npos && change[at] == '"') {
    const auto name = string_at(change, at);
    if (!name) break;
    at += names.emplace_back(*name).size() + 2;
  }
  return names;
}

std::vector<std::string_view> names_in_format_2(std::string_view change) {
  constexpr std::string_view key = R"({"name":)";
  std::vector<std::string_view> names;
  for (auto at = change.find(key); at != npos; at = change.find(key, at + 1)) {
    const bool begins_another_list = !names.empty() && change[at - 1] == '[';
    const auto name = string_at(change, at + key.size());
    if (begins_another_list || !name) break;
    names.push_back(*name);
  }
  return names;
}

}  // namespace

Member find_member(std::string_view object, std::string_view key) {
  const auto begin = object.find(key);
  const auto open = begin == npos ? npos : object.find('"', begin + key.size());
  if (const auto value = string_at(object, open)) return {begin, *value, open + value->size() + 2};
  throw Error{ErrorKind::undecodable, "malformed wal2json message: no " + std::string{key}};
}

std::string unescape(std::string_view value) {
  const Json text =
      Json::parse('"' + std::string{value} + '"', nullptr, /*allow_exceptions=*/false);
  if (!text.is_string())
    throw Error{ErrorKind::undecodable, "malformed wal2json message: a bad escape"};
  return text.get<std::string>();
}

std::vector<std::string_view> column_names(std::string_view change, bool format_1) {
  return format_1 ? names_in_format_1(change) : names_in_format_2(change);
}

change::Xid xid_in(std::string_view message) {
  const auto key = message.find(xid_key);
  if (key == npos) return 0;
  const std::string_view rest = message.substr(key + xid_key.size());
  return parse_number<change::Xid>(trim(rest.substr(0, rest.find_first_of(",}")))).value_or(0);
}

Record without_xid(std::string_view message) {
  const auto key = message.find(xid_key);
  const auto end = message.find_first_of(",}", key);
  if (end == npos || key == 0) return {message};
  // The last member goes with the comma before it. Otherwise the next one takes over its
  // indentation.
  if (message[end] == '}') return {message.substr(0, key - 1), message.substr(end)};
  return {message.substr(0, key), message.substr(std::min(message.find('"', end), message.size()))};
}

}  // namespace walcat::plugin::wal2json
