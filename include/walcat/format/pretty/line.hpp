#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "walcat/format/pretty/safe_text.hpp"

namespace walcat::format::pretty {

/// A terminal's code for it. These are the eight colours that follow the user's theme.
enum class Style : std::uint8_t {
  plain = 0,
  bold = 1,
  faint = 2,
  red = 31,
  green = 32,
  yellow = 33,
  blue = 34,
  magenta = 35,
  cyan = 36
};

/// name=value, or name: before -> value.
struct Field {
  SafeText name;
  SafeText value;
  bool is_null = false;
  std::optional<SafeText> before;
  /// `before` and `value` without the beginning that they share, for when there is little room.
  std::optional<std::pair<SafeText, SafeText>> from_difference;
  /// Between the name and the value, if there is no `before`.
  std::string_view separator = "=";
};

/// The room that the key, one change or value, and the count of the other fields take.
std::size_t columns_for_gist(std::span<const Field> fields);

/// Builds a line that is no wider than its room.
class Line {
 public:
  Line(std::size_t room, bool has_colour) : room_(room), has_colour_(has_colour) {}

  void add(const SafeText& text, Style style = Style::plain);
  void add(std::string_view text, Style style = Style::plain) { add(SafeText{text}, style); }
  /// If they do not all fit, it shows fewer fields whole: the first, those that have changed, other
  /// values, and nulls last. It counts the rest.
  void add(std::span<const Field> fields);
  /// After a gap. If it does not fit whole, an ellipsis takes its place.
  void add_remark(std::string_view text);

  std::size_t room() const { return room_; }
  const std::string& text() const { return text_; }

 private:
  void add(const Field& field, std::size_t value_columns);

  std::size_t room_;
  bool has_colour_;
  std::string text_;
};

}  // namespace walcat::format::pretty
