#include "walcat/format/pretty/line.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace walcat::format::pretty {
namespace {

constexpr std::string_view gap = "  ";
constexpr std::string_view colon = ": ";
constexpr std::string_view arrow = " -> ";
// A value that is shorter than this says too little. A date fits, with its quotes.
constexpr std::size_t least_value_columns = 12;

std::size_t columns_of(const Field& field, std::size_t value_columns) {
  const std::size_t between =
      field.before ? colon.size() + std::min(field.before->columns(), value_columns) + arrow.size()
                   : 1;
  return gap.size() + field.name.columns() + between +
         std::min(field.value.columns(), value_columns);
}

std::string more(std::size_t fields) {
  return fields == 0 ? "" : fmt::format("{}+{} more", gap, fields);
}

}  // namespace

void Line::add(const SafeText& text, Style style) {
  const SafeText shown = text.shortened(room_);
  room_ = shown.columns() < text.columns() ? 0 : room_ - shown.columns();
  if (has_colour_ && style != Style::plain && !shown.bytes().empty()) {
    text_ += fmt::format("\033[{}m{}\033[0m", static_cast<int>(style), shown.bytes());
  } else {
    text_ += shown.bytes();
  }
}

void Line::add(std::span<const Field> fields) {
  // The first field is shown in any case, as far as the room goes.
  std::size_t count = std::min<std::size_t>(fields.size(), 1);
  std::size_t used = 0;
  for (std::size_t at = 0; at < fields.size() && used <= room_; ++at) {
    used += columns_of(fields[at], least_value_columns);
    if (used + more(fields.size() - at - 1).size() <= room_) count = at + 1;
  }
  const std::span<const Field> shown = fields.first(count);
  const std::string rest = more(fields.size() - count);
  const auto fits = [&](std::size_t value_columns) {
    std::size_t columns = rest.size();
    for (const Field& field : shown) columns += columns_of(field, value_columns);
    return columns <= room_;
  };
  std::size_t value_columns = SafeText::most_columns;
  while (value_columns > least_value_columns && !fits(value_columns)) --value_columns;
  for (const Field& field : shown) add(field, value_columns);
  add(rest, Style::faint);
}

void Line::add(const Field& field, std::size_t value_columns) {
  add(gap);
  add(field.name, Style::faint);
  if (!field.before) {
    add("=", Style::faint);
    add(field.value.shortened(value_columns));
    return;
  }
  std::pair values{field.before->shortened(value_columns), field.value.shortened(value_columns)};
  const bool are_whole = std::max(field.before->columns(), field.value.columns()) <= value_columns;
  if (!are_whole && field.from_difference) {
    values = {field.from_difference->first.shortened(values.first.columns()),
              field.from_difference->second.shortened(values.second.columns())};
  }
  add(colon, Style::faint);
  add(values.first, Style::red);
  add(arrow, Style::faint);
  add(values.second, Style::green);
}

}  // namespace walcat::format::pretty
