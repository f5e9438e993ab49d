#pragma once

#include <string>
#include <string_view>

#include "walcat/change/table.hpp"
#include "walcat/change/values.hpp"
#include "walcat/format/json_text.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::format {

/// Makes JSON of values, given their text under the session settings of --format=json.
class ValueWriter {
 public:
  ValueWriter(change::Values values, bool numbers_as_strings, LongValues* long_values = nullptr)
      : values_(values), numbers_as_strings_(numbers_as_strings), long_values_(long_values) {}

  void append(std::string& out, const change::Column& column, std::string_view text);
  /// A column whose composite value did not fit the type's current fields, and so was written as a
  /// string. Null if there was none.
  const change::Column* mismatched_column() const { return mismatched_column_; }

 private:
  void append_part(std::string& out, const value::Structure& structure, std::string_view text);
  void append_built_in(std::string& out, value::Type type, std::string_view text) const;
  void append_scalar(std::string& out, value::Type::Kind kind, std::string_view text,
                     LongValues* long_values) const;

  void append_composite(std::string& out, const value::Structure& structure, std::string_view text);
  void append_mismatched(std::string& out, std::string_view text);
  /// False if the text does not fit the structure.
  bool append_field(std::string& out, const value::Structure& structure, const value::Field& field);

  change::Values values_;
  bool numbers_as_strings_;
  LongValues* long_values_;
  const change::Column* column_ = nullptr;
  const change::Column* mismatched_column_ = nullptr;
};

}  // namespace walcat::format
