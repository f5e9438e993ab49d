#include "walcat/format/json_value.hpp"

#include <algorithm>

#include "walcat/base/text.hpp"
#include "walcat/format/json_text.hpp"

namespace walcat::format {
namespace {

using Kind = change::Type::Kind;

constexpr auto npos = std::string_view::npos;

// jq 1.6 has a stack of 256, where an object takes two places. A line's own objects take four, and
// an SQL array up to six.
constexpr int jq_stack = 246;

/// The size of the JSON string that `text` begins with; npos if it has half a surrogate pair.
std::size_t json_string_size(std::string_view text) {
  bool wants_low = false;
  for (std::size_t at = 1; at < text.size(); ++at) {
    unsigned unit = 0;
    const char c = text[at];
    if (c == '\\' && text.substr(at + 1).starts_with('u')) {
      unit = parse_number<unsigned>(text.substr(at + 2, 4), 16).value_or(0);
      at += 5;
    } else if (c == '\\') {
      ++at;
    }
    if (wants_low != (unit >= 0xDC00 && unit <= 0xDFFF)) return npos;
    if (c == '"') return at + 1;
    wants_low = unit >= 0xD800 && unit <= 0xDBFF;
  }
  return npos;
}

/// Leaves out the white space. False if jq would not read the value.
bool append_nested(std::string& out, std::string_view json) {
  for (int depth = 0; !json.empty();) {
    const char c = json.front();
    const std::size_t size = c == '"' ? json_string_size(json) : 1;
    if (c == '[' || c == '{') depth += c == '[' ? 1 : 2;
    if (c == ']' || c == '}') depth -= c == ']' ? 1 : 2;
    if (size == npos || depth > jq_stack) return false;
    if (static_cast<unsigned char>(c) > ' ') out.append(json.substr(0, size));
    json.remove_prefix(size);
  }
  return true;
}

void append_json(std::string& out, std::string_view json) {
  const std::size_t size_before = out.size();
  if (append_nested(out, json)) return;
  out.resize(size_before);
  append_string(out, json);
}

/// "2026-01-02 03:04:05+00 BC" becomes "2026-01-02T03:04:05+00:00 BC".
void append_timestamp(std::string& out, std::string_view text) {
  const std::size_t start = out.size();
  append_string(out, text);
  const auto space = out.find(' ', start);
  if (space == npos) return;  // An infinity.
  out[space] = 'T';
  if (const auto zone = out.find("+00", space); zone != npos) out.insert(zone + 3, ":00");
}

/// Numbers with spaces between them.
void append_vector(std::string& out, std::string_view text, bool as_strings) {
  out += '[';
  for (const std::string_view element : split(text, ' ')) {
    if (out.back() != '[') out += ',';
    as_strings ? append_string(out, element) : void(out += element);
  }
  out += ']';
}

void append_scalar(std::string& out, Kind kind, std::string_view text, bool numbers_as_strings) {
  switch (kind) {
    case Kind::boolean:
      out += text == "t" ? "true" : "false";
      return;
    case Kind::number:
    case Kind::wide_number:
      if (!is_finite(text) || (numbers_as_strings && kind == Kind::wide_number)) break;
      out += text;
      return;
    case Kind::json:
      append_json(out, text);
      return;
    case Kind::timestamp:
    case Kind::timestamptz:
      append_timestamp(out, text);
      return;
    case Kind::int2vector:
    case Kind::oidvector:
      append_vector(out, text, kind == Kind::oidvector);
      return;
    case Kind::text:
    case Kind::oid:
    case Kind::bytea:
    case Kind::box:
      break;
  }
  append_string(out, text);
}

/// Takes a quoted element from the start of `text`.
void unescape_element(std::string_view& text, std::string& element) {
  element.clear();
  std::size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    element += text[at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
}

void append_array(std::string& out, Kind kind, std::string_view text, bool numbers_as_strings) {
  const char delimiter = kind == Kind::box ? ';' : ',';
  if (text.starts_with('[')) text.remove_prefix(text.find('=') + 1);  // Bounds other than 1.
  for (std::string element; !text.empty();) {
    const char c = text.front();
    if (c == '{' || c == '}' || c == delimiter) {
      out += c == delimiter ? ',' : static_cast<char>(c - '{' + '[');
      text.remove_prefix(1);
    } else if (c == '"') {
      unescape_element(text, element);
      append_scalar(out, kind, element, numbers_as_strings);
    } else {
      const std::array ends{delimiter, '}'};
      const auto word = text.substr(0, text.find_first_of({ends.data(), ends.size()}));
      word == "NULL" ? void(out += "null") : append_scalar(out, kind, word, numbers_as_strings);
      text.remove_prefix(word.size());
    }
  }
}

}  // namespace

void append_value(std::string& out, change::Type type, std::string_view text,
                  bool numbers_as_strings) {
  (type.array ? append_array : append_scalar)(out, type.kind, text, numbers_as_strings);
}

}  // namespace walcat::format
