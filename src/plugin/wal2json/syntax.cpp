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

// Format 1 has one object per transaction. write-in-chunks cuts it into messages: the head up to
// "change":[, each element of that array, and the closing brackets.
Role role_in_format_1(std::string_view message) {
  if (message.ends_with('[')) return Role::begin;
  const auto first_key = message.find('"');
  const bool is_element =
      first_key != std::string_view::npos && message.substr(first_key).starts_with("\"kind\"");
  return is_element ? Role::change : Role::end;
}

// A whole transaction in one message comes with the LSN of its beginning. Resuming there would
// bring the transaction again. Only include-lsn tells its end, as a member before "change".
CommitEndField commit_end_in_format_1(std::string_view message) {
  constexpr std::string_view key = R"("nextlsn":)";
  const std::string_view head = message.substr(0, message.find(R"("change")"));
  const auto member = head.find(key);
  if (member == std::string_view::npos) return {};
  const auto open = head.find('"', member + key.size());
  const auto close = head.find("\",", open);
  if (close == std::string_view::npos) return {};
  // The field includes the white space after it, so that removing it keeps pretty-print's layout.
  const auto next = std::min(head.find_first_not_of(white_space, close + 2), head.size());
  return {.end = Lsn::parse(head.substr(open + 1, close - open - 1)).value_or(Lsn{}),
          .offset = member,
          .size = next - member};
}

// No string can imitate the key, because its quotes would be escaped.
std::size_t changes_in_format_1(std::string_view message) {
  constexpr std::string_view key = R"("kind":)";
  std::size_t count = 0;
  for (auto at = message.find(key); at != std::string_view::npos; at = message.find(key, at + 1))
    ++count;
  return count;
}

Boundaries format_1_boundaries(const Settings& settings) {
  Boundaries boundaries{.role_of = role_in_format_1, .repeatable = true};
  if (!settings.has_one_line_a_transaction()) return boundaries;
  boundaries.commit_end_of = commit_end_in_format_1;
  boundaries.changes_in = changes_in_format_1;
  if (!settings.lsn) {
    boundaries.commit_end_option = {.name = "include-lsn", .value = "1"};
  }
  return boundaries;
}

Role role_in_format_2(std::string_view message) {
  if (message.starts_with(R"({"action":"B")")) return Role::begin;
  if (message.starts_with(R"({"action":"C")")) return Role::end;
  if (!message.starts_with(R"({"action":"M")")) return Role::change;
  // Inside a JSON string these quotes would be escaped, so a message cannot imitate the key.
  return contains(message, R"("transactional":false)") ? Role::end : Role::change;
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
  // If "xid" is the last member, remove the comma before it too. Otherwise remove all up to the
  // next key, which then has the indentation of "xid".
  if (message[end] == '}') return {message.substr(0, key - 1), message.substr(end)};
  return {message.substr(0, key), message.substr(std::min(message.find('"', end), message.size()))};
}

Boundaries boundaries_under(const Settings& settings) {
  if (settings.version == 1) return format_1_boundaries(settings);
  if (settings.version == 2 && settings.transaction)
    return {.role_of = role_in_format_2, .repeatable = true};
  return {};
}

}  // namespace walcat::plugin::wal2json
