#pragma once

#include <optional>
#include <string>
#include <string_view>

// Text and bytes as Java's libraries write them. A key has to match Debezium's byte for byte, or
// Kafka takes it for another. All text here is in UTF-8.
namespace walcat::format::debezium {

/// A JSON string with the converter's escapes.
void append_quoted(std::string& out, std::string_view text);
std::string quoted_text(std::string_view text);
/// A string in the JSON text of an hstore, where no character beyond ASCII is escaped.
void append_quoted_in_hstore(std::string& out, std::string_view text);
/// A string in a header, where only quotes and backslashes are escaped.
void append_quoted_in_header(std::string& out, std::string_view text);

/// Each character that Kafka forbids becomes an underscore, and a long name is cut.
std::string legal_topic(std::string_view name);

/// The UUID of version 3 that has these bytes as its name, in no namespace.
std::string uuid_named(std::string_view bytes);

}  // namespace walcat::format::debezium
