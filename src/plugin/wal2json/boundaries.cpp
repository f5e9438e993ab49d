#include "walcat/plugin/wal2json/boundaries.hpp"

#include <algorithm>

#include "walcat/base/text.hpp"

namespace walcat::plugin::wal2json {

namespace {

// Format 1 is one object a transaction. write-in-chunks cuts it into the head up to "change":[,
// each element of that array, and the closing brackets.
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
  // With pretty-print the next member takes over this one's indentation.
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

Boundaries boundaries_under(const Settings& settings) {
  if (settings.version == 1) return format_1_boundaries(settings);
  if (settings.version == 2 && settings.transaction)
    return {.role_of = role_in_format_2, .repeatable = true};
  return {};
}

}  // namespace walcat::plugin::wal2json
