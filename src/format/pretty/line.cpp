#include "walcat/format/pretty/line.hpp"

#include <algorithm>
#include <cassert>

#include <fmt/core.h>

namespace walcat::format::pretty {
namespace {

constexpr std::string_view gap = "  ";
constexpr std::string_view colon = ": ";
constexpr std::string_view arrow = " -> ";
constexpr std::string_view only_name = ": …";
constexpr std::size_t only_name_columns = 3;

enum class Form : std::uint8_t { left_out, name, whole };

/// A value that is shorter says too little. A date fits, with its quotes; of an update's two
/// values, a few letters are better than none.
std::size_t limit_for(const Field& field, std::size_t value_columns) {
  return std::max<std::size_t>(value_columns, field.before ? 7 : 12);
}

std::size_t columns_of(const Field& field, Form form, std::size_t value_columns) {
  if (form == Form::left_out) return 0;
  const std::size_t name = gap.size() + field.name.columns();
  if (form == Form::name) return name + only_name_columns;
  const std::size_t limit = limit_for(field, value_columns);
  const std::size_t between =
      field.before ? colon.size() + std::min(field.before->columns(), limit) + arrow.size() : 1;
  return name + between + std::min(field.value.columns(), limit);
}

std::size_t columns_of(std::span<const Field> fields, std::span<const Form> forms,
                       std::size_t value_columns) {
  std::size_t columns = 0;
  for (std::size_t at = 0; at < fields.size(); ++at)
    columns += columns_of(fields[at], forms[at], value_columns);
  return columns;
}

std::string more(std::size_t fields) { return fields == 0 ? "" : fmt::format("+{} more", fields); }
std::size_t columns_of_more(std::size_t fields) {
  return fields == 0 ? 0 : gap.size() + more(fields).size();
}

/// How much of each field fits, with the values at their shortest.
std::vector<Form> choose_forms(std::span<const Field> fields, std::size_t room) {
  std::vector<Form> forms(fields.size(), Form::whole);
  if (fields.empty() || columns_of(fields, forms, 0) <= room) return forms;

  // The first field is shown in any case, as far as the room goes.
  std::fill(forms.begin() + 1, forms.end(), Form::left_out);
  std::size_t used = columns_of(fields, forms, 0);
  std::size_t left_out = fields.size() - 1;
  const auto offer = [&](Form form, const auto& is_meant) {
    for (std::size_t at = 0; at < fields.size(); ++at) {
      if (forms[at] >= form || !is_meant(fields[at])) continue;
      const std::size_t rest = left_out - (forms[at] == Form::left_out ? 1 : 0);
      const std::size_t columns =
          used + columns_of(fields[at], form, 0) - columns_of(fields[at], forms[at], 0);
      if (columns + columns_of_more(rest) > room) continue;
      forms[at] = form;
      used = columns;
      left_out = rest;
    }
  };
  const auto has_changed = [](const Field& field) { return field.before.has_value(); };
  offer(Form::name, has_changed);
  offer(Form::whole, has_changed);
  offer(Form::whole, [](const Field& field) { return !field.is_null; });
  offer(Form::whole, [](const Field& field) { return field.is_null; });
  return forms;
}

}  // namespace

void Line::add(const SafeText& text, Style style) {
  const SafeText shown = text.shortened(room_);
  assert(shown.columns() <= room_);
  room_ = shown.columns() < text.columns() ? 0 : room_ - shown.columns();
  if (has_colour_ && style != Style::plain && !shown.bytes().empty()) {
    text_ += fmt::format("\033[{}m{}\033[0m", static_cast<int>(style), shown.bytes());
  } else {
    text_ += shown.bytes();
  }
}

void Line::add(std::span<const Field> fields) {
  const std::vector<Form> forms = choose_forms(fields, room_);
  const auto left_out = static_cast<std::size_t>(std::ranges::count(forms, Form::left_out));
  const std::size_t room = room_ - std::min(room_, columns_of_more(left_out));
  std::size_t value_columns = SafeText::most_columns;
  while (value_columns > 0 && columns_of(fields, forms, value_columns) > room) --value_columns;
  for (std::size_t at = 0; at < fields.size(); ++at) {
    if (forms[at] == Form::whole) add(fields[at], limit_for(fields[at], value_columns));
    if (forms[at] != Form::name) continue;
    add(gap);
    add(fields[at].name, Style::faint);
    add(only_name, Style::faint);
  }
  add_remark(more(left_out));
}

void Line::add_remark(std::string_view text) {
  if (text.empty()) return;
  add(gap.size() + text.size() <= room_ ? fmt::format("{}{}", gap, text) : " …", Style::faint);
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
