#pragma once

#include <string_view>

#include "walcat/base/error.hpp"

namespace walcat::report {

/// Makes spdlog write "NAME: error: ..." to stderr, coloured as PG_COLOR and PG_COLORS ask.
/// Info lines have no label.
void set_up_log(std::string_view program);
void be_verbose();

/// Logs the error and its hint. An error without a message has been worded by someone else.
void log_error(const Error& error);

}  // namespace walcat::report
