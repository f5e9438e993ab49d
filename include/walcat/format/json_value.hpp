#pragma once

#include <string>
#include <string_view>

#include "walcat/change/type.hpp"

namespace walcat::format {

/// Appends the JSON for a value, given its text under the session settings of --format=json.
void append_value(std::string& out, change::Type type, std::string_view text,
                  bool numbers_as_strings);

}  // namespace walcat::format
