// The Converter's dates, times and intervals.
#include <cmath>
#include <limits>

#include "walcat/format/debezium/converter.hpp"
#include "walcat/value/time.hpp"

namespace walcat::format::debezium {
namespace {

using value::Timestamp;
using Limits = std::numeric_limits<std::int64_t>;

std::int64_t nanoseconds_in(ColumnType::Unit unit) {
  if (unit == ColumnType::Unit::nanoseconds) return 1;
  return unit == ColumnType::Unit::milliseconds ? 1'000'000 : 1000;
}

/// An infinity becomes the instant that Debezium has for it.
std::optional<Timestamp> instant_of(std::string_view text) {
  if (text == "infinity") return Timestamp::of(9'223'372'036'825'200'000);
  if (text == "-infinity") return Timestamp::of(-9'223'372'036'832'400'000);
  return Timestamp::parse(text);
}

/// The interval's length in seconds, not counting its seconds field. A month has 365.25/12 days.
template <std::floating_point Float>
Float whole_minutes_of(const value::Interval& interval) {
  const auto real = [](std::int64_t number) { return static_cast<Float>(number); };
  const Float days =
      (real((interval.years * 12) + interval.months) * Float{365.25 / 12}) + real(interval.days);
  return ((((days * 24) + real(interval.hours)) * 60) + real(interval.minutes)) * 60;
}

}  // namespace

bool Converter::append_date(std::string& out, const ColumnType& type, std::string_view text) {
  auto date = instant_of(text);
  if (!date) return false;
  if (text.ends_with("infinity")) {
    // These are Debezium's numbers for the two infinities, after it has cut them to 32 bits.
    date->days = text.front() == '-' ? -2'147'472'691 : -2'147'472'692;
    outcome_.loss = Loss::infinite_date;
  }
  if (type.unit == ColumnType::Unit::iso_text) {
    value::append_iso_date(out += '"', date->days);
    out += "Z\"";
  } else if (writes_connect_times_as_text()) {
    value::append_iso_date(out, date->days);
  } else {
    append_number(out, date->days);
  }
  return true;
}

bool Converter::append_time(std::string& out, const ColumnType& type, std::string_view text) {
  const bool is_zoned = type.kind == ColumnType::Kind::timetz;
  auto time = value::parse_time(text);
  if (!time) return false;
  // Debezium reads arrays through JDBC classes that keep only milliseconds, or seconds for timetz.
  if (const std::int64_t lost = *time % (is_zoned ? 1'000'000 : 1000); type.is_array && lost != 0) {
    *time -= lost;
    outcome_.loss = Loss::time_fraction;
  }
  if (is_zoned || type.unit == ColumnType::Unit::iso_text) {
    if (text.starts_with("24:")) outcome_.loss = Loss::end_of_day;
    value::append_iso_time(out += '"', *time);
    out += "Z\"";
  } else if (writes_connect_times_as_text()) {
    value::append_iso_time(out, *time / 1000 * 1000, 3);
    out += 'Z';
  } else {
    append_number(out, *time * 1000 / nanoseconds_in(type.unit));
  }
  return true;
}

bool Converter::append_timestamp(std::string& out, const ColumnType& type, std::string_view text) {
  const bool is_zoned = type.kind == ColumnType::Kind::timestamptz;
  const auto at = instant_of(text);
  if (!at) return false;
  if (is_zoned && text.ends_with("infinity")) {
    append_string(out, text, escapes());
  } else if (is_zoned || type.unit == ColumnType::Unit::iso_text) {
    const std::size_t precision = type.modifier >= 0 ? static_cast<std::size_t>(type.modifier) : 6;
    value::append_iso_timestamp(out += '"', *at, 'T', is_zoned ? precision : 0);
    out += "Z\"";
  } else if (writes_connect_times_as_text()) {
    value::append_iso_timestamp(out, {at->days, at->microseconds / 1000 * 1000}, 'T', 3);
    out += 'Z';
  } else {
    const auto count = at->count(nanoseconds_in(type.unit));
    if (!count) outcome_.loss = Loss::out_of_range;
    append_number(out, count.value_or(at->days < 0 ? Limits::min() : Limits::max()));
  }
  return true;
}

bool Converter::append_interval(std::string& out, std::string_view text) {
  const auto interval = value::Interval::parse(text);
  if (!interval) return false;
  if (options_.intervals_as_strings) {
    append_string(out, interval->iso_text(), escapes());
    return true;
  }
  // Debezium computes this in floating point.
  const double seconds = static_cast<double>(interval->microseconds) / 1e6;
  const double length = std::trunc((whole_minutes_of<double>(*interval) + seconds) * 1e6);
  if (std::abs(length) >= static_cast<double>(Limits::max())) {
    outcome_.loss = Loss::out_of_range;
    append_number(out, length < 0 ? Limits::min() : Limits::max());
    return true;
  }
  const long double exact = (whole_minutes_of<long double>(*interval) * 1e6L) +
                            static_cast<long double>(interval->microseconds);
  if (length != exact) outcome_.loss = Loss::interval_rounding;
  append_number(out, static_cast<std::int64_t>(length));
  return true;
}

}  // namespace walcat::format::debezium
