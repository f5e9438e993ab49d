#pragma once

#include <string>
#include <string_view>

#include "walcat/change/type.hpp"

namespace walcat::format {

/// Brings about the settings under which `append_value` gives what to_jsonb() does. It is one
/// statement, because older walsenders take no more, and GMT needs no time zone files.
/// Its placeholder says whether they last only for the transaction.
inline constexpr const char* json_session_settings =
    "SELECT set_config(name, value, {}) FROM (VALUES ('DateStyle', 'ISO'), "
    "('IntervalStyle', 'postgres'), ('TimeZone', 'GMT'), ('extra_float_digits', '3'), "
    "('bytea_output', 'hex'), ('quote_all_identifiers', 'off')) settings (name, value)";

/// Appends the JSON for a value, given the text of it.
void append_value(std::string& out, change::Type type, std::string_view text,
                  bool numbers_as_strings);

}  // namespace walcat::format
