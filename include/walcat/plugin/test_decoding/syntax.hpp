#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/change/change.hpp"

namespace walcat::plugin::test_decoding {

/// Reads a message of test_decoding from left to right. It cannot search for delimiters, because
/// names and values can hold any character. Each step throws `undecodable` at unexpected text.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }
  /// Consumes `text` if it comes next.
  bool accept(std::string_view text) { return consume(rest_, text); }
  void expect(std::string_view text);

  // These return the text as it is spelled, with its quotes.
  std::string_view identifier();
  std::string_view table();
  /// Up to the "]:" that follows it.
  std::string_view type();
  /// A string in single quotes, or a word.
  std::string_view value();

  Error malformed(std::string_view expected) const;

 private:
  std::string_view take(std::size_t size, std::string_view expected);

  std::string_view rest_;
};

std::string unquoted(std::string_view identifier);
change::QualifiedName table_name(std::string_view spelling);

/// Server 10 shows a table that is being rewritten as inserts into one named pg_temp_N.
bool is_rewrite(const change::QualifiedName& table, int server_version);

/// What comes between "table " and the colon after the operation.
struct Head {
  std::vector<std::string_view> tables;
  change::Op op = change::Op::insert;
};

/// Reuses the memory of `head`.
void read_head(Scanner& scanner, Head& head);

/// Reads the end of a COMMIT line, "(at 2026-01-02 03:04:05.678+05:30)", if it has that field.
std::optional<change::Time> read_commit_time(std::string_view text);

/// Returns nothing unless the text is a logical message, as from pg_logical_emit_message().
std::optional<change::Message> read_message(Lsn lsn, std::string_view text);

}  // namespace walcat::plugin::test_decoding
