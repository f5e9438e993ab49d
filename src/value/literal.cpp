#include "walcat/value/literal.hpp"

#include <cassert>
#include <cstdint>

#include <fmt/core.h>

namespace walcat::value {

// This is a single statement, because older walsenders take only one at a time. The zone is GMT,
// because that needs no time zone files on the server.
std::string set_styles(Styles styles, bool local) {
  if (styles == Styles::users) return {};
  return fmt::format(
      "SELECT set_config(name, value, {}) FROM (VALUES ('DateStyle', 'ISO'), "
      "('IntervalStyle', 'postgres'), ('TimeZone', 'GMT'), ('extra_float_digits', '3'), "
      "('bytea_output', 'hex'), ('quote_all_identifiers', 'off'){}) settings (name, value)",
      local, styles == Styles::portable ? ", ('lc_monetary', 'C')" : "");
}

void take_quoted(std::string_view& text, std::string& element) {
  assert(text.starts_with('"'));
  element.clear();
  std::size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    element += text[at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
}

std::vector<std::string> split_array(std::string_view text) {
  std::vector<std::string> elements;
  walk_array(
      text, ',', [](char /*mark*/) {},
      [&](std::optional<std::string_view> element) {
        elements.emplace_back(element.value_or(""));
      });
  return elements;
}

std::vector<Field> split_row(std::string_view text) {
  std::vector<Field> fields(1);
  bool in_quotes = false;
  for (std::size_t at = 1; at + 1 < text.size(); ++at) {
    const char c = text[at];
    if (c == ',' && !in_quotes) {
      fields.emplace_back();
      continue;
    }
    Field& last = fields.back();
    std::string& field = last ? *last : last.emplace();
    if (in_quotes && (c == '"' || c == '\\') && text[at + 1] == c) {
      field += text[++at];
    } else if (c == '"') {
      in_quotes = !in_quotes;
    } else {
      field += c;
    }
  }
  return fields;
}

std::optional<Hstore> split_hstore(std::string_view text) {
  Hstore pairs;
  while (text.starts_with('"')) {
    auto& [key, value] = pairs.emplace_back();
    take_quoted(text, key);
    if (!consume(text, "=>")) return std::nullopt;
    if (text.starts_with('"')) {
      take_quoted(text, value.emplace());
    } else if (!consume(text, "NULL")) {
      return std::nullopt;
    }
    if (!consume(text, ", ")) break;
  }
  if (!text.empty()) return std::nullopt;
  return pairs;
}

void append_copy_field(std::string& line, std::optional<std::string_view> field) {
  if (!field) line += "\\N";
  std::string_view text = field.value_or("");
  const auto is_special = [](char c) { return c == '\\' || c == '\t' || c == '\n' || c == '\r'; };
  for (const auto* at = std::ranges::find_if(text, is_special); at != text.end();
       at = std::ranges::find_if(text, is_special)) {
    constexpr std::string_view specials = "\\\t\n\r";
    line.append(text.begin(), at).append({'\\', std::string_view{"\\tnr"}[specials.find(*at)]});
    text = {std::next(at), text.end()};
  }
  line += text;
}

std::optional<std::string> from_hex(std::string_view digits) {
  if (digits.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  bytes.reserve(digits.size() / 2);
  for (; !digits.empty(); digits.remove_prefix(2)) {
    const auto byte = parse_number<std::uint8_t>(digits.substr(0, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

std::optional<std::string> parse_bytea(std::string_view text) {
  return text.starts_with("\\x") ? from_hex(text.substr(2)) : std::nullopt;
}

std::string parse_bits(std::string_view bits) {
  bits.remove_prefix(std::min(bits.find('1'), bits.size()));
  std::string bytes;
  while (!bits.empty()) {
    const std::string_view lowest =
        bits.substr(bits.size() - std::min<std::size_t>(bits.size(), 8));
    bytes += static_cast<char>(parse_number<std::uint8_t>(lowest, 2).value_or(0));
    bits.remove_suffix(lowest.size());
  }
  return bytes;
}

}  // namespace walcat::value
