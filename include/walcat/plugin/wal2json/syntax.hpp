#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/record.hpp"
#include "walcat/change/table.hpp"
#include "walcat/plugin/boundaries.hpp"
#include "walcat/plugin/wal2json/options.hpp"

// Searches the plugin's messages for keys, without parsing the JSON. That is safe because quotes
// inside a string are escaped, and a change's own keys come before those of its nested objects.
namespace walcat::plugin::wal2json {

/// A member of an object, whose value is a string.
struct Member {
  std::size_t begin = 0;
  std::string_view value;  ///< Without its quotes, but with its escapes.
  std::size_t end = 0;
};

/// `key` has its quotes and its colon. Throws `undecodable` if it is missing.
Member find_member(std::string_view object, std::string_view key);
/// `value` must be in UTF-8.
std::string unescape(std::string_view value);

/// The column names of a change's new row if it has one, and otherwise of its old row. The names
/// still have their JSON escapes.
std::vector<std::string_view> column_names(std::string_view change, bool format_1);

/// 0 if the message has none.
change::Xid xid_in(std::string_view message);
/// The message as it would be without include-xids.
Record without_xid(std::string_view message);

Boundaries boundaries_under(const Settings& settings);

}  // namespace walcat::plugin::wal2json
