#include "walcat/format/json_value.hpp"

#include <cassert>

#include "walcat/base/text.hpp"
#include "walcat/format/json_text.hpp"
#include "walcat/value/number.hpp"

namespace walcat::format {
namespace {

using Kind = value::Type::Kind;

constexpr auto npos = std::string_view::npos;

// How deeply a JSON value may nest for jq 1.6. Its parser has a stack of 256 places, of which an
// array takes one and an object two. A line's own objects take four, and an SQL array up to six.
constexpr int jq_stack = 246;

/// The size of the JSON string that `text` begins with; npos if it has half a surrogate pair.
std::size_t json_string_size(std::string_view text) {
  bool wants_low = false;
  for (std::size_t at = 1; at < text.size(); ++at) {
    unsigned unit = 0;
    const char c = text[at];
    if (c == '\\' && text.substr(at + 1).starts_with('u')) {
      unit = parse_number<unsigned>(text.substr(at + 2, 4), 16).value_or(0);
      at += 5;
    } else if (c == '\\') {
      ++at;
    }
    if (wants_low != (unit >= 0xDC00 && unit <= 0xDFFF)) return npos;
    if (c == '"') return at + 1;
    wants_low = unit >= 0xD800 && unit <= 0xDBFF;
  }
  return npos;
}

bool jq_can_read(std::string_view json, bool at_any_depth) {
  if (json.size() <= jq_stack / 2 && !contains(json, "\\u")) return true;
  for (int depth = 0; !json.empty();) {
    const char c = json.front();
    const std::size_t size = c == '"' ? json_string_size(json) : 1;
    if (c == '[' || c == '{') depth += c == '[' ? 1 : 2;
    if (c == ']' || c == '}') depth -= c == ']' ? 1 : 2;
    if (size == npos || (depth > jq_stack && !at_any_depth)) return false;
    json.remove_prefix(size);
  }
  return true;
}

/// "2026-01-02 03:04:05+00 BC" becomes "2026-01-02T03:04:05+00:00 BC".
void append_timestamp(std::string& out, std::string_view text) {
  constexpr std::size_t end_of_date = 10;
  const std::size_t start = out.size();
  append_string(out, text);
  // Most have a year of four digits and end with their zone, and so need no search.
  if (text.size() > end_of_date && out[start + 1 + end_of_date] == ' ' && text.ends_with("+00")) {
    out[start + 1 + end_of_date] = 'T';
    out.back() = ':';
    out += std::string_view{R"(00")"};
    return;
  }
  const auto space = out.find(' ', start);
  if (space == npos) return;  // An infinity.
  out[space] = 'T';
  if (const auto zone = out.find("+00", space); zone != npos) out.insert(zone + 3, ":00");
}

/// Makes an array of an int2vector or an oidvector, whose text is numbers with spaces between.
void append_vector(std::string& out, std::string_view text, bool as_strings) {
  const std::size_t start = out.size();
  for (const std::string_view element : split(text, ' '))
    out.append(",").append(as_strings ? json_string(element) : element);
  enclose(out, start, "[]");
}

/// Calls `append_element` for each element that is not null.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the type
void append_array(std::string& out, std::string_view text, char delimiter,
                  const std::invocable<std::string_view> auto& append_element) {
  const auto append_mark = [&](char mark) {
    const char bracket = mark == '{' ? '[' : ']';
    out += mark == delimiter ? ',' : bracket;
  };
  // NOLINTNEXTLINE(misc-no-recursion)
  value::walk_array(text, delimiter, append_mark, [&](std::optional<std::string_view> element) {
    if (element) {
      append_element(*element);
    } else {
      out += "null";
    }
  });
}

}  // namespace

void ValueWriter::append(std::string& out, const change::Column& column, std::string_view text) {
  if (values_ == change::Values::text) {
    append_string(out, text, long_values_);
  } else if (!column.structure) {
    column.type.array ? append_built_in(out, column.type, text)
                      : append_scalar(out, column.type.kind, text, long_values_);
  } else if (column.structure->kind == value::Structure::Kind::built_in &&
             !column.structure->type.array) {
    append_scalar(out, column.structure->type.kind, text, long_values_);
  } else {
    column_ = &column;
    append_part(out, *column.structure, text);
  }
}

// NOLINTBEGIN(misc-no-recursion): as deep as the type
void ValueWriter::append_part(std::string& out, const value::Structure& structure,
                              std::string_view text) {
  using enum value::Structure::Kind;
  switch (structure.kind) {
    case built_in:
      append_built_in(out, structure.type, text);
      break;
    case array:
      assert(structure.parts.size() == 1);
      append_array(out, text, structure.delimiter, [&](std::string_view element) {
        append_part(out, structure.parts.front(), element);
      });
      break;
    case composite:
      append_composite(out, structure, text);
      break;
    case hstore:
      if (const auto pairs = value::split_hstore(text)) {
        append_hstore(out, *pairs);
      } else {
        append_mismatched(out, text);
      }
      break;
  }
}

void ValueWriter::append_composite(std::string& out, const value::Structure& structure,
                                   std::string_view text) {
  const std::vector<value::Field> fields = value::split_row(text);
  const std::size_t size_before = out.size();
  bool fits = fields.size() == structure.parts.size() || (structure.parts.empty() && text == "()");
  out += '{';
  for (std::size_t index = 0; fits && index < structure.parts.size(); ++index) {
    append_string(out.append(index > 0 ? "," : ""), structure.parts[index].field_name);
    fits = append_field(out += ':', structure.parts[index], fields[index]);
  }
  out += '}';
  if (fits) return;
  out.resize(size_before);
  append_mismatched(out, text);
}

void ValueWriter::append_mismatched(std::string& out, std::string_view text) {
  mismatched_column_ = column_;
  append_string(out, text);
}

// The field may have had another type when the row was written, so the result has to be checked.
bool ValueWriter::append_field(std::string& out, const value::Structure& structure,
                               const value::Field& field) {
  if (!field) {
    out += "null";
    return true;
  }
  const std::size_t start = out.size();
  append_part(out, structure, *field);
  const bool is_scalar =
      structure.kind == value::Structure::Kind::built_in && !structure.type.array;
  if (is_scalar && structure.type.kind == Kind::text) return true;
  if (is_scalar && structure.type.kind == Kind::boolean) return field == "t" || field == "f";
  return is_json(std::string_view{out}.substr(start));
}
// NOLINTEND(misc-no-recursion)

void ValueWriter::append_built_in(std::string& out, value::Type type, std::string_view text) const {
  const auto append_one = [&](std::string_view one) {
    append_scalar(out, type.kind, one, nullptr);
  };
  type.array ? append_array(out, text, type.kind == Kind::box ? ';' : ',', append_one)
             : append_one(text);
}

void ValueWriter::append_scalar(std::string& out, Kind kind, std::string_view text,
                                LongValues* long_values) const {
  switch (kind) {
    case Kind::boolean:
      out += text == "t" ? std::string_view{"true"} : std::string_view{"false"};
      return;
    case Kind::number:
    case Kind::wide_number:
      if (!value::is_finite(text) || (numbers_as_strings_ && kind == Kind::wide_number)) break;
      out += text;
      return;
    case Kind::json:
      if (!jq_can_read(text, /*at_any_depth=*/values_ == change::Values::json)) break;
      append_json(out, text, long_values);
      return;
    case Kind::timestamp:
    case Kind::timestamptz:
      append_timestamp(out, text);
      return;
    case Kind::int2vector:
    case Kind::oidvector:
      append_vector(out, text, kind == Kind::oidvector);
      return;
    case Kind::text:
    case Kind::oid:
    case Kind::bytea:
    case Kind::box:
      break;
  }
  append_string(out, text, long_values);
}

}  // namespace walcat::format
