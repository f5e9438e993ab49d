#pragma once

#include <cstdint>
#include <string_view>

#include "walcat/base/error.hpp"

namespace walcat::report {

enum class LogFormat : std::uint8_t { text, json };

/// Makes spdlog write to standard error. What libraries print there, such as the server's notices,
/// goes through it too. Call it once, and then `format_log`.
void set_up_log();
void format_log(LogFormat format, std::string_view program);
void be_verbose();

/// Logs the error and its hint. An error without a message has been worded by someone else.
void log_error(const Error& error);

/// Keeps this line on the terminal, below the log. An empty one removes it.
void show_status(std::string_view line);

}  // namespace walcat::report
