#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace walcat::format::pretty {

/// Text that a terminal only shows and does not obey, with its width in columns.
class SafeText {
 public:
  /// No text is shown wider than this.
  static constexpr std::size_t most_columns = 200;

  SafeText() = default;
  /// From UTF-8. A character that is no plain glyph becomes an escape, such as \n or \u202e.
  explicit SafeText(std::string_view text) : SafeText(text, '\0') {}

  /// In SQL's single quotes, as an E'' string if it needs escapes.
  static SafeText literal(std::string_view text);
  /// In SQL's double quotes, unless it is a plain name in lower case.
  static SafeText identifier(std::string_view text);

  const std::string& bytes() const { return bytes_; }
  std::size_t columns() const { return ends_.empty() ? 0 : ends_.back().columns; }
  /// At most this wide. A shortened text ends with an ellipsis, and then with its closing quote.
  SafeText shortened(std::size_t most) const;

  SafeText& operator+=(const SafeText& other);

 private:
  /// A place at which the text may be cut.
  struct End {
    std::size_t bytes = 0;
    std::size_t columns = 0;
  };

  /// Doubles `quote` inside, unless that is NUL.
  SafeText(std::string_view text, char quote);
  void append(std::string_view glyph, std::size_t width);

  std::string bytes_;
  std::vector<End> ends_;
  char closing_quote_ = '\0';
};

}  // namespace walcat::format::pretty
