#include "walcat/report/log.hpp"

#include <unistd.h>

#include <cstdlib>
#include <iterator>
#include <map>
#include <sstream>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "walcat/base/log.hpp"

namespace walcat::report {
namespace {

constexpr const char* hint_logger = "hint";

/// Terminal attributes by the names that PG_COLORS uses.
using Palette = std::map<std::string, std::string, std::less<>>;

Palette palette_from_environment() {
  const char* const mode_setting = std::getenv("PG_COLOR");
  const std::string_view mode = mode_setting != nullptr ? mode_setting : "";
  if (mode != "always" && (mode != "auto" || ::isatty(STDERR_FILENO) == 0)) return {};

  const char* const colours = std::getenv("PG_COLORS");
  std::istringstream entries{colours != nullptr ? colours
                                                : "error=01;31:warning=01;35:note=01;36:locus=01"};
  Palette palette;
  for (std::string entry; std::getline(entries, entry, ':');) {
    const auto equals = entry.find('=');
    if (equals != std::string::npos) palette[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return palette;
}

class Formatter final : public spdlog::formatter {
 public:
  Formatter(std::string_view program, Palette palette)
      : program_(program), palette_(std::move(palette)) {}

  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& line) override {
    fmt::format_to(std::back_inserter(line), "{}{}{}\n", label(program_, "locus"),
                   severity(message), message.payload);
  }

  std::unique_ptr<formatter> clone() const override { return std::make_unique<Formatter>(*this); }

 private:
  std::string severity(const spdlog::details::log_msg& message) const {
    if (message.logger_name == hint_logger) return label("hint", "note");
    if (message.level >= spdlog::level::err) return label("error", "error");
    if (message.level == spdlog::level::warn) return label("warning", "warning");
    return {};
  }

  std::string label(std::string_view text, std::string_view colour) const {
    const auto attributes = palette_.find(colour);
    if (attributes == palette_.end()) return fmt::format("{}: ", text);
    return fmt::format("\033[{}m{}: \033[0m", attributes->second, text);
  }

  std::string program_;
  Palette palette_;
};

}  // namespace

void set_up_log(std::string_view program) {
  auto logger =
      std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_formatter(std::make_unique<Formatter>(program, palette_from_environment()));
  spdlog::set_default_logger(std::move(logger));
}

void be_verbose() { spdlog::set_level(spdlog::level::debug); }

void log_error(const Error& error) {
  if (const std::string_view message = error.what(); !message.empty())
    log::write(log::Level::error, message);
  if (const std::string hint = advise(error).hint; !hint.empty()) {
    spdlog::default_logger()
        ->clone(hint_logger)
        ->log(spdlog::level::err, spdlog::string_view_t{hint});
  }
}

}  // namespace walcat::report
