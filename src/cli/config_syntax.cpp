#include "walcat/cli/config_syntax.hpp"

#include <algorithm>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/text_file.hpp"

namespace walcat::cli {
namespace {

bool is_quote(char c) { return c == '"' || c == '\''; }

/// As in a shell, a comment begins only between words and outside quotes. So a password or a
/// command can have a #.
std::string_view without_comment(std::string_view line) {
  char quote = '\0';
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (c == '\\' && quote != '\'') {
      ++at;
    } else if (quote != '\0') {
      if (c == quote) quote = '\0';
    } else if (is_quote(c) && line.find(c, at + 1) != std::string_view::npos) {
      quote = c;
    } else if (c == '#' && (at == 0 || contains(white_space, line.substr(at - 1, 1)))) {
      return trim(line.substr(0, at));
    }
  }
  return trim(line);
}

bool is_list(std::string_view value) {
  const std::string_view inside = value.starts_with('[') ? trim(value.substr(1)) : "";
  return !inside.empty() && is_quote(inside.front());
}

/// Each of these would be taken for another value than may have been meant.
void require_clear_value(std::string_view value, bool is_command) {
  if (value == "[" || (is_list(value) && !value.ends_with(']')))
    throw Error{ErrorKind::refused, "the list does not end in this line"};
  if (is_list(value)) return;
  if (value.starts_with('[') && value.find(']') == value.size() - 1) {
    throw Error{ErrorKind::refused, "the value may be a list or a text in brackets",
                "For a list, put each item in quotes. Otherwise put all of it in quotes."};
  }
  if (value.ends_with('\\') && !value.ends_with("\\\\"))
    throw Error{ErrorKind::refused, "a value cannot be continued in the next line"};
  const bool is_quoted = !value.empty() && is_quote(value.front()) && value.back() == value.front();
  if (!is_command && !is_quoted && (contains(value, " ;") || contains(value, "\t;"))) {
    throw Error{ErrorKind::refused, "the ; may begin a comment or be part of the value",
                "Begin a comment after a value with #, or put the value in quotes."};
  }
  // The user may expect an escape or a substitution, but nothing in a value is expanded.
  if ((value.starts_with('"') && value.ends_with('"') && contains(value, "\\")) ||
      (value.starts_with('`') && value.ends_with('`'))) {
    throw Error{ErrorKind::refused,
                "the value has a backslash in double quotes, or is in backquotes",
                "Put it in single quotes, or in none."};
  }
  if (value.empty() || !is_quote(value.front())) return;
  const auto closing = value.find(value.front(), 1);
  if (closing == std::string_view::npos)
    throw Error{ErrorKind::refused, "the value's quote is not closed"};
  if (closing + 1 < value.size() && value.back() == value.front()) {
    throw Error{ErrorKind::refused, "the value has quotes of one kind both around it and inside it",
                R"(Put it in quotes of the other kind, or write a list as ["a", "b"].)"};
  }
}

std::string without_quotes(std::string_view value) {
  const bool is_quoted =
      value.size() > 1 && is_quote(value.front()) && value.back() == value.front();
  return std::string{is_quoted ? value.substr(1, value.size() - 2) : value};
}

std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items;
  for (std::string_view rest = trim(list.substr(1, list.size() - 2)); !rest.empty();) {
    const std::size_t closing = is_quote(rest.front()) ? rest.find(rest.front(), 1) : 0;
    const std::size_t end = std::min(rest.find(',', closing), rest.size());
    const std::string_view item = trim(rest.substr(0, end));
    require_clear_value(item, /*is_command=*/false);
    items.push_back(without_quotes(item));
    rest = trim(rest.substr(std::min(end + 1, rest.size())));
  }
  return items;
}

std::string normal_name(std::string_view typed) {
  std::string name = lower_case(typed.substr(std::min(typed.find_first_not_of('-'), typed.size())));
  std::ranges::replace(name, '_', '-');
  if (!name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == std::string::npos)
    return name;
  throw Error{ErrorKind::refused, typed.starts_with('[')
                                      ? "an options file has no sections"
                                      : "expected a long option as name = value, or a flag's name"};
}

}  // namespace

std::vector<std::string> read_config_lines(const std::string& path) {
  const std::string text = read_text_file(path, "options file");
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, contains(text, "\n") ? '\n' : '\r'))
    lines.emplace_back(trim(line));
  return lines;
}

std::optional<ConfigLine> parse_config_line(const std::string& text) {
  const std::string_view line = without_comment(text);
  if (line.empty() || line.starts_with(';')) return std::nullopt;
  // It comes with text that is copied from a web page, and looks like a space.
  if (contains(line, "\u00A0"))
    throw Error{ErrorKind::refused, "the line has a no-break space (U+00A0)", "Type a plain one."};
  const auto equals = line.find('=');
  ConfigLine parsed{.name = normal_name(trim(line.substr(0, equals)))};
  if (equals == std::string_view::npos) return parsed;

  const std::string_view value = trim(line.substr(equals + 1));
  require_clear_value(value, parsed.name == "exec" || parsed.name == "password-command");
  parsed.values = is_list(value) ? items_of(value) : std::vector{without_quotes(value)};
  return parsed;
}

}  // namespace walcat::cli
