#include "walcat/format/debezium/row_writer.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "walcat/format/debezium/substitutes.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::format::debezium {
namespace {

/// For each `Loss`, the two halves of its warning: what the column has, and what is written.
constexpr auto loss_texts = std::to_array<std::pair<std::string_view, std::string_view>>({
    {},
    {"NaN or an infinity, which decimal.handling.mode=precise cannot hold",
     "it is written as null"},
    {"a value that Debezium has no form for", "it is written as null"},
    {"an array of several dimensions", "its elements are written as one list"},
    {"a value that its unit cannot hold in 64 bits", "the nearest number is written"},
    {"an infinite date, which Debezium has no form for", "a day in the year -5877611 is written"},
    {"the time 24:00, which ISO text does not have in Java", "00:00 is written"},
    {"a time that is more exact than Debezium's arrays", "it is rounded down"},
    {"an interval that interval.handling.mode=numeric does not keep exactly", "it is rounded"},
    {"a bit string whose length Debezium's form does not keep", "its leading zeros are lost"},
    {"a null, for which Connect's converter writes the column's default",
     "the default is written, unless you give -o replace.null.with.default=false"},
    {"an unchanged large value, which takes REPLICA IDENTITY FULL and has no placeholder",
     "it is written as null"},
    {"a large value that the server did not send when the row got a new key, which takes "
     "--backfill or REPLICA IDENTITY FULL",
     "no record of the new key has the value"},
    {"a place in the key but not in the replica identity",
     "the old key of a delete or an update has its default, zero or null there"},
    {"a place in the key, and bytes that cannot be converted to UTF-8",
     "such records have no key; --encoding says what a SQL_ASCII database holds"},
});

static_assert(loss_texts.size() == static_cast<std::size_t>(Loss::lossy_key) + 1);

std::size_t index_of(const change::Cell& cell) { return cell.column->index; }

/// Null if the server has not sent the field.
const change::Cell* cell_of(const change::Row& row, const Field& field) {
  // A whole row needs no search.
  if (field.index < row.size() && index_of(row[field.index]) == field.index)
    return &row[field.index];
  const auto cell = std::ranges::lower_bound(row, field.index, {}, index_of);
  return cell != row.end() && index_of(*cell) == field.index ? &*cell : nullptr;
}

bool has_unknown_label(const ColumnType& type, std::string_view text) {
  const auto is_unknown = [&](std::optional<std::string_view> label) {
    return label && std::ranges::find(type.labels, *label) == type.labels.end();
  };
  if (!type.is_array) return is_unknown(text);
  bool found = false;
  value::walk_array(
      text, type.delimiter, [](char /*mark*/) {},
      [&](std::optional<std::string_view> label) { found = found || is_unknown(label); });
  return found;
}

void start_image(Image& image) {
  release_room(image.text);
  image.is_relaxed = false;
}

}  // namespace

void RowWriter::write_row(const change::Row* row, Image& image) {
  start_image(image);
  if (row == nullptr) return;
  Converter converter{options_, Converter::Style::json};
  for (Field& field : layout_.fields) append_field(image, field, cell_of(*row, field), converter);
  enclose(image.text, 0, "{}");
}

void RowWriter::write_key(const change::Row* row, Image& image, Converter::Style style) {
  start_image(image);
  if (row == nullptr || layout_.key.empty()) return;
  Converter converter{options_, style};
  for (const std::size_t place : layout_.key) {
    Field& field = layout_.fields[place];
    const change::Cell* const cell = cell_of(*row, field);
    const change::Cell* const known =
        cell != nullptr ? with_value(*cell, change_.old_row) : nullptr;
    if (cell == nullptr) report(field, Loss::key_not_sent);
    if (known != nullptr && known->is_lossy) {
      report(field, Loss::lossy_key);
      start_image(image);
      return;
    }
    append_field(image, field, cell, converter);
  }
  enclose(image.text, 0, "{}");
}

void RowWriter::append_field(Image& image, Field& field, const change::Cell* cell,
                             Converter& converter) {
  image.text += field.member;
  if (cell == nullptr) {
    image.text += field.absent;
    return;
  }
  cell = with_value(*cell, change_.old_row);
  if (cell == nullptr) {
    append_unavailable(image, field);
    return;
  }
  if (cell->state == change::Cell::State::null) {
    append_null(image, field);
    return;
  }
  const ColumnType& type = field.type;
  const std::string_view text = cell->text;
  // The server does not describe a table again when an enum gets another label.
  if (type.kind == ColumnType::Kind::enumeration && has_unknown_label(type, text))
    context_.tracker.require(moment_);
  const auto [loss, is_null, has_null_item] = converter.append(image.text, type, text);
  if (loss != Loss::none) report(field, loss);
  if ((is_null && !field.keeps_null) || (has_null_item && !type.has_optional_items))
    image.is_relaxed = true;
}

void RowWriter::append_null(Image& image, Field& field) {
  if (field.is_optional && !field.keeps_null) {
    report(field, Loss::replaced_null);
    image.text += field.default_value;
    return;
  }
  image.text += "null";
  image.is_relaxed = image.is_relaxed || !field.is_optional;
}

void RowWriter::append_unavailable(Image& image, Field& field) {
  if (unsent_ == Unsent::nowhere) report(field, Loss::left_behind);
  if (!field.unavailable) field.unavailable = unavailable_value(field.type, options_);
  if (!field.unavailable->empty()) {
    image.text += *field.unavailable;
    return;
  }
  if (unsent_ == Unsent::earlier_record) report(field, Loss::unavailable);
  image.text += "null";
  image.is_relaxed = image.is_relaxed || !field.keeps_null;
}

void RowWriter::report(Field& field, Loss loss) {
  const auto number = static_cast<std::size_t>(loss);
  if (field.reported[number]) return;
  const auto& [cause, result] = loss_texts.at(number);
  context_.warnings.loss(
      fmt::format("{} has {}", column_subject(*change_.table, change_.table->columns[field.index]),
                  cause),
      result);
  field.reported.set(number);
}

}  // namespace walcat::format::debezium
