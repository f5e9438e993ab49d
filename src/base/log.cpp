#include "walcat/base/log.hpp"

#include <array>

#include <spdlog/spdlog.h>

namespace walcat::log {

void write(Level level, std::string_view text) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  spdlog::default_logger_raw()->log(levels.at(static_cast<std::size_t>(level)),
                                    spdlog::string_view_t{text});
}

void write(Level level, std::string_view text, std::string_view hint) {
  write(level, fmt::format("{}{}{}", text, hint_separator, hint));
}

}  // namespace walcat::log
