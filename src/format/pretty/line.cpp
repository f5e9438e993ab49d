#include "walcat/format/pretty/line.hpp"

#include <algorithm>
#include <cassert>
#include <vector>

#include <fmt/core.h>

namespace walcat::format::pretty {
namespace {

constexpr std::string_view gap = "  ";
constexpr std::string_view colon = ": ";
constexpr std::string_view arrow = " -> ";

/// A value of up to this width is not shortened to make room for other columns. A UUID fits.
constexpr std::size_t whole_value = 40;

/// A value that is shorter says too little. A date fits, with its quotes. Of an update's two
/// values, a few letters from where they differ are enough.
std::size_t shortest_value(const Field& field) { return field.before ? 7 : 12; }

/// With its values cut to `limit` columns. A limit of 0 leaves the field out.
std::size_t columns_of(const Field& field, std::size_t limit) {
  if (limit == 0) return 0;
  const std::size_t between =
      field.before ? colon.size() + std::min(field.before->columns(), limit) + arrow.size()
                   : field.separator.size();
  return gap.size() + field.name.columns() + between + std::min(field.value.columns(), limit);
}

bool is_cut(const Field& field, std::size_t limit) {
  return columns_of(field, limit) < columns_of(field, limit + 1);
}

std::string more(std::size_t fields) { return fields == 0 ? "" : fmt::format("+{} more", fields); }
std::size_t columns_of_more(std::size_t fields) {
  return fields == 0 ? 0 : gap.size() + more(fields).size();
}

bool has_changed(const Field& field) { return field.before.has_value(); }

/// The changed field that takes the least room; null if none has changed.
const Field* narrowest_change(std::span<const Field> fields) {
  const auto narrowest = std::ranges::min_element(fields, {}, [](const Field& field) {
    return std::pair{!has_changed(field), columns_of(field, whole_value)};
  });
  return narrowest != fields.end() && has_changed(*narrowest) ? &*narrowest : nullptr;
}

/// The limit for the first field, which is the key. A bigint stays whole, but a few letters of a
/// longer key leave room for what has happened to the row.
std::size_t limit_of_key(std::span<const Field> fields) {
  constexpr std::size_t bigint = 20;
  const Field& key = fields.front();
  if (!has_changed(key) && key.value.columns() <= bigint) return bigint;
  const Field* const change = narrowest_change(fields);
  return shortest_value(change != nullptr ? *change : key);
}

/// Chooses how wide each field's values may be.
class Layout {
 public:
  Layout(std::span<const Field> fields, std::size_t room)
      : fields_(fields), room_(room), limits_(fields.size()), left_out_(fields.size()) {
    // The key and one change are shown in any case, as far as the room goes.
    set(0, limit_of_key(fields));
    offer_each(has_changed);
    if (const Field* change = narrowest_change(fields);
        change != nullptr && left_out_ == fields.size() - 1 && !has_changed(fields[0]))
      set(static_cast<std::size_t>(change - fields.data()), shortest_value(*change));
    widen(whole_value, has_changed);
    offer_each([](const Field& field) { return !has_changed(field) && !field.is_null; });
    const auto any = [](const Field& /*field*/) { return true; };
    widen(whole_value, any);
    offer_each([](const Field& field) { return !has_changed(field) && field.is_null; });
    widen(SafeText::most_columns, any);
  }

  std::size_t limit(std::size_t at) const { return limits_[at]; }
  std::size_t left_out() const { return left_out_; }

 private:
  void set(std::size_t at, std::size_t limit) {
    used_ = used_ - columns_of(fields_[at], limits_[at]) + columns_of(fields_[at], limit);
    left_out_ = left_out_ - (limits_[at] == 0 ? 1 : 0) + (limit == 0 ? 1 : 0);
    limits_[at] = limit;
  }

  /// Sets the limit if the line then still fits.
  bool offer(std::size_t at, std::size_t limit) {
    const std::size_t before = limits_[at];
    set(at, limit);
    if (used_ + columns_of_more(left_out_) <= room_) return true;
    set(at, before);
    return false;
  }

  /// Adds the short fields that fit, then the long ones, and then one more that fits if shortened.
  void offer_each(const auto& is_meant) {
    const auto is_open = [&](std::size_t at) { return limits_[at] == 0 && is_meant(fields_[at]); };
    for (const bool is_long : {false, true}) {
      for (std::size_t at = 0; at < fields_.size(); ++at) {
        if (is_open(at) && is_cut(fields_[at], whole_value) == is_long) offer(at, whole_value);
      }
    }
    for (std::size_t at = 0; at < fields_.size(); ++at) {
      if (is_open(at) && offer(at, shortest_value(fields_[at]))) return;
    }
  }

  /// Shares the spare room among the values that are shortened.
  void widen(std::size_t most, const auto& is_meant) {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (std::size_t at = 0; at < fields_.size(); ++at) {
        const std::size_t limit = limits_[at];
        if (limit != 0 && limit < most && is_meant(fields_[at]) && is_cut(fields_[at], limit))
          has_grown = offer(at, limit + 1) || has_grown;
      }
    }
  }

  std::span<const Field> fields_;
  std::size_t room_;
  std::vector<std::size_t> limits_;
  std::size_t used_ = 0;
  std::size_t left_out_;
};

}  // namespace

std::size_t columns_for_gist(std::span<const Field> fields) {
  if (fields.empty()) return 0;
  const Field* const change = narrowest_change(fields);
  const Field& field =
      change != nullptr ? *change : fields[std::min<std::size_t>(1, fields.size() - 1)];
  const bool is_key = &field == fields.data();
  return columns_of(field, is_cut(field, whole_value) ? shortest_value(field) : whole_value) +
         (is_key ? 0 : columns_of(fields.front(), limit_of_key(fields))) +
         (fields.size() > (is_key ? 1 : 2) ? columns_of_more(fields.size()) : 0);
}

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
  std::size_t columns = 0;
  for (const Field& field : fields) columns += columns_of(field, SafeText::most_columns);
  if (columns <= room_) {
    for (const Field& field : fields) add(field, SafeText::most_columns);
    return;
  }
  const Layout layout{fields, room_};
  for (std::size_t at = 0; at < fields.size(); ++at) {
    if (layout.limit(at) != 0) add(fields[at], layout.limit(at));
  }
  add_remark(more(layout.left_out()));
}

void Line::add_remark(std::string_view text) {
  if (text.empty()) return;
  add(gap.size() + text.size() <= room_ ? fmt::format("{}{}", gap, text) : " …", Style::faint);
}

void Line::add(const Field& field, std::size_t value_columns) {
  add(gap);
  add(field.name, Style::faint);
  if (!field.before) {
    add(field.separator, Style::faint);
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
