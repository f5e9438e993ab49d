#pragma once

#include <string>
#include <string_view>

// Where these return false, the text is not of the type, and they have appended nothing.
namespace walcat::format::debezium {

/// `quotes` go around NaN and the infinities.
bool append_point(std::string& out, std::string_view text, std::string_view quotes);
/// A geometry or a geography of PostGIS, whose text is its extended WKB in hexadecimal.
bool append_postgis(std::string& out, std::string_view text);
/// The text of a box, a line, a path or the like, as JDBC prints it.
std::string with_java_numbers(std::string_view text);

}  // namespace walcat::format::debezium
