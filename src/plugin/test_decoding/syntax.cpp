#include "walcat/plugin/test_decoding/syntax.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/server_version.hpp"
#include "walcat/value/time.hpp"

namespace walcat::plugin::test_decoding {
namespace {

using change::Op;

constexpr auto npos = std::string_view::npos;

std::size_t quoted_size(std::string_view text) {
  const auto last = closing_quote(text);
  return last == npos ? npos : last + 1;
}

/// The server quotes a name that has any other character.
bool is_plain(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_'; }

}  // namespace

void Scanner::expect(std::string_view text) {
  if (!accept(text)) throw malformed(fmt::format("\"{}\"", text));
}

std::string_view Scanner::identifier() {
  if (rest_.starts_with('"')) return take(quoted_size(rest_), "a closing quote");
  const auto size = std::ranges::find_if_not(rest_, is_plain) - rest_.begin();
  return take(static_cast<std::size_t>(size), "a name");
}

std::string_view Scanner::table() {
  const std::string_view start = rest_;
  identifier();
  expect(".");
  identifier();
  return start.substr(0, start.size() - rest_.size());
}

std::string_view Scanner::type() {
  const std::string_view start = rest_;
  while (!rest_.starts_with("]:")) {
    take(rest_.starts_with('"') ? quoted_size(rest_) : 1, "the end of a type name");
  }
  return start.substr(0, start.size() - rest_.size());
}

std::string_view Scanner::value() {
  if (rest_.starts_with('\'')) return take(quoted_size(rest_), "a closing quote");
  return take(std::min(rest_.find(' '), rest_.size()), "a value");
}

// The error does not quote the text that came instead, which may be a column that the user hides.
Error Scanner::malformed(std::string_view expected) const {
  return {ErrorKind::undecodable,
          fmt::format("malformed test_decoding message: expected {}, {} bytes before its end",
                      expected, rest_.size())};
}

std::string_view Scanner::take(std::size_t size, std::string_view expected) {
  if (size == 0 || size > rest_.size()) throw malformed(expected);
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::string unquoted(std::string_view identifier) {
  return identifier.starts_with('"') ? unquote(identifier) : std::string{identifier};
}

change::QualifiedName table_name(std::string_view spelling) {
  Scanner scanner{spelling};
  const std::string_view schema = scanner.identifier();
  scanner.expect(".");
  return {unquoted(schema), unquoted(scanner.identifier())};
}

bool is_rewrite(const change::QualifiedName& table, int server_version) {
  constexpr std::string_view prefix = "pg_temp_";
  return server_version < since::hidden_rewrites && table.name.starts_with(prefix) &&
         parse_number<change::Oid>(table.name.substr(prefix.size()));
}

void read_head(Scanner& scanner, Head& head) {
  head.tables.clear();
  do {
    head.tables.push_back(scanner.table());
  } while (scanner.accept(", "));

  if (scanner.accept(": TRUNCATE:")) {
    head.op = Op::truncate;
  } else if (head.tables.size() > 1) {
    throw scanner.malformed("TRUNCATE");
  } else if (scanner.accept(": INSERT:")) {
    head.op = Op::insert;
  } else if (scanner.accept(": UPDATE:")) {
    head.op = Op::update;
  } else {
    scanner.expect(": DELETE:");
    head.op = Op::remove;
  }
}

std::optional<change::Time> read_commit_time(std::string_view text) {
  constexpr std::string_view label = "(at ";
  const auto at = text.find(label);
  if (at == npos || !text.ends_with(')')) return std::nullopt;
  text.remove_prefix(at + label.size());
  const auto time = value::Timestamp::parse(text.substr(0, text.size() - 1));
  const auto microseconds = time ? time->count(1000) : std::nullopt;
  if (!microseconds) return std::nullopt;
  return change::Time{std::chrono::microseconds{*microseconds}};
}

std::optional<change::Message> read_message(Lsn lsn, std::string_view text) {
  Scanner scanner{text};
  if (!scanner.accept("message: transactional: ")) return std::nullopt;
  const bool transactional = scanner.accept("1");
  if (!transactional) scanner.expect("0");
  scanner.expect(" prefix: ");

  // The prefix is not quoted, so it may contain ", sz: " itself. It ends at the first such label
  // whose number is the size of the content that follows.
  constexpr std::string_view size_label = ", sz: ";
  constexpr std::string_view content_label = " content:";
  const std::string_view rest = scanner.rest();
  for (auto end = rest.find(size_label); end != npos; end = rest.find(size_label, end + 1)) {
    const std::string_view tail = rest.substr(end + size_label.size());
    const auto digits = std::min(tail.find_first_not_of("0123456789"), tail.size());
    if (!tail.substr(digits).starts_with(content_label)) continue;
    const std::string_view content = tail.substr(digits + content_label.size());
    if (parse_number<std::size_t>(tail.substr(0, digits)) == content.size()) {
      return change::Message{transactional, lsn, rest.substr(0, end), content};
    }
  }
  throw scanner.malformed("the size of the content");
}

}  // namespace walcat::plugin::test_decoding
