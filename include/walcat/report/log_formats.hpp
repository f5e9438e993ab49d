#pragma once

#include <memory>
#include <string_view>

#include <spdlog/formatter.h>

namespace walcat::report {

/// The logger of what libraries print.
inline constexpr const char* foreign_logger = "foreign";

/// "NAME: error: ...", coloured as PG_COLOR and PG_COLORS ask. Info lines have no label.
std::unique_ptr<spdlog::formatter> text_formatter(std::string_view program);
/// An object a line.
std::unique_ptr<spdlog::formatter> json_formatter();

}  // namespace walcat::report
