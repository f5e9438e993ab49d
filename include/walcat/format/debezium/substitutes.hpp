#pragma once

#include <string>
#include <string_view>

#include "walcat/format/debezium/column_type.hpp"

// What a record has in place of a value that the server did not send. Each is JSON, or else empty.
namespace walcat::format::debezium {

/// The default that Debezium derives from a column's `expression`, in UTF-8. Nothing is evaluated.
std::string default_value(const ColumnType& type, std::string_view expression,
                          const Options& options);
/// For a NOT NULL column without a default.
std::string zero_value(const ColumnType& type, const Options& options);
/// Debezium's placeholder for a TOAST value that an UPDATE has not changed.
std::string unavailable_value(const ColumnType& type, const Options& options);

}  // namespace walcat::format::debezium
