#include "walcat/change/literal.hpp"

#include <algorithm>

namespace walcat::change {

void take_quoted(std::string_view& text, std::string& element) {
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
  // Each round begins at the brace or the comma before an element.
  while (text.size() > 2) {
    text.remove_prefix(1);
    if (text.starts_with('"')) {
      take_quoted(text, elements.emplace_back());
    } else {
      text.remove_prefix(elements.emplace_back(text.substr(0, text.find_first_of(",}"))).size());
    }
  }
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

}  // namespace walcat::change
