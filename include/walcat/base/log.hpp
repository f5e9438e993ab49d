#pragma once

#include <cstdint>
#include <string_view>

#include <fmt/core.h>

// A thin wrapper for spdlog, whose templates take seconds to compile in each folder that uses them.
namespace walcat::log {

/// Debug lines are those of --verbose.
enum class Level : std::uint8_t { debug, info, warning, error };

/// spdlog carries one string, so a message and its hint are joined by this character.
inline constexpr char hint_separator = '\0';

void write(Level level, std::string_view text);
void write(Level level, std::string_view text, std::string_view hint);

template <typename... Arguments>
void debug(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::debug, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::info, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
void warn(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::warning, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace walcat::log
