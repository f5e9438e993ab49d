// The Converter's dates, times and intervals.
#include <cmath>
#include <limits>

#include "walcat/format/debezium/converter.hpp"
#include "walcat/format/json_text.hpp"

namespace walcat::format::debezium {
namespace {

using Limits = std::numeric_limits<std::int64_t>;

std::int64_t nanoseconds_in(ColumnType::Unit unit) {
  if (unit == ColumnType::Unit::nanoseconds) return 1;
  return unit == ColumnType::Unit::milliseconds ? 1'000'000 : 1000;
}

void append_iso_timestamp(std::string& out, const Timestamp& at, std::size_t digits) {
  append_iso_date(out, at.days);
  append_iso_time(out += 'T', at.microseconds, digits);
  out += 'Z';
}

}  // namespace

bool Converter::append_date(std::string& out, const ColumnType& type, std::string_view text) {
  auto date = Timestamp::parse(text);
  if (!date) return false;
  if (text.ends_with("infinity")) {
    // What Debezium's own numbers for them become in 32 bits.
    date->days = text.front() == '-' ? -2'147'472'691 : -2'147'472'692;
    outcome_.loss = Loss::infinite_date;
  }
  if (type.unit == ColumnType::Unit::iso_text) {
    append_iso_date(out += '"', date->days);
    out += "Z\"";
  } else if (writes_connect_times_as_text()) {
    append_iso_date(out, date->days);
  } else {
    append_number(out, date->days);
  }
  return true;
}

bool Converter::append_time(std::string& out, const ColumnType& type, std::string_view text) {
  const bool is_zoned = type.kind == ColumnType::Kind::timetz;
  auto time = parse_time(text);
  if (!time) return false;
  // Debezium reads arrays through classes of JDBC that hold less.
  if (const std::int64_t lost = *time % (is_zoned ? 1'000'000 : 1000); type.is_array && lost != 0) {
    *time -= lost;
    outcome_.loss = Loss::time_fraction;
  }
  if (is_zoned || type.unit == ColumnType::Unit::iso_text) {
    if (text.starts_with("24:")) outcome_.loss = Loss::end_of_day;
    append_iso_time(out += '"', *time);
    out += "Z\"";
  } else if (writes_connect_times_as_text()) {
    append_iso_time(out, *time / 1000 * 1000, 3);
    out += 'Z';
  } else {
    append_number(out, *time * 1000 / nanoseconds_in(type.unit));
  }
  return true;
}

bool Converter::append_timestamp(std::string& out, const ColumnType& type, std::string_view text) {
  const bool is_zoned = type.kind == ColumnType::Kind::timestamptz;
  const auto at = Timestamp::parse(text);
  if (!at) return false;
  if (is_zoned && text.ends_with("infinity")) {
    append_text(out, text);
  } else if (is_zoned || type.unit == ColumnType::Unit::iso_text) {
    const std::size_t precision = type.modifier >= 0 ? static_cast<std::size_t>(type.modifier) : 6;
    append_iso_timestamp(out += '"', *at, is_zoned ? precision : 0);
    out += '"';
  } else if (writes_connect_times_as_text()) {
    append_iso_timestamp(out, {at->days, at->microseconds / 1000 * 1000}, 3);
  } else {
    const auto count = at->count(nanoseconds_in(type.unit));
    if (!count) outcome_.loss = Loss::out_of_range;
    append_number(out, count.value_or(at->days < 0 ? Limits::min() : Limits::max()));
  }
  return true;
}

bool Converter::append_interval(std::string& out, std::string_view text) {
  const auto interval = Interval::parse(text);
  if (!interval) return false;
  if (options_.intervals_as_strings) {
    append_text(out, interval->iso_text());
    return true;
  }
  const double length = std::trunc(interval->approximate_microseconds());
  if (std::abs(length) >= static_cast<double>(Limits::max())) {
    outcome_.loss = Loss::out_of_range;
    append_number(out, length < 0 ? Limits::min() : Limits::max());
    return true;
  }
  if (length != interval->exact_microseconds()) outcome_.loss = Loss::interval_rounding;
  append_number(out, static_cast<std::int64_t>(length));
  return true;
}

}  // namespace walcat::format::debezium
