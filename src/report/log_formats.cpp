#include "walcat/report/log_formats.hpp"

#include <unistd.h>

#include <iterator>
#include <map>
#include <sstream>

#include <fmt/chrono.h>

#include "walcat/base/environment.hpp"
#include "walcat/base/json.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"

namespace walcat::report {
namespace {

struct Entry {
  explicit Entry(const spdlog::details::log_msg& logged)
      : message(logged.payload.data(), logged.payload.size()),
        foreign(logged.logger_name == foreign_logger) {
    if (const auto end = message.find(log::hint_separator); end != std::string_view::npos) {
      hint = message.substr(end + 1);
      message = message.substr(0, end);
    }
  }

  std::string_view message;
  std::string_view hint;
  bool foreign;
};

/// Terminal attributes by the names that PG_COLORS uses.
using Palette = std::map<std::string, std::string, std::less<>>;

Palette palette_from_environment() {
  const std::string_view mode = environment_variable("PG_COLOR");
  if (mode != "always" && (mode != "auto" || ::isatty(STDERR_FILENO) == 0)) return {};

  std::istringstream entries{std::string{
      environment_variable("PG_COLORS", "error=01;31:warning=01;35:note=01;36:locus=01")}};
  Palette palette;
  for (std::string entry; std::getline(entries, entry, ':');) {
    const auto equals = entry.find('=');
    if (equals != std::string::npos) palette[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return palette;
}

class TextFormatter final : public spdlog::formatter {
 public:
  TextFormatter(std::string_view program, Palette palette)
      : program_(program), palette_(std::move(palette)) {}

  void format(const spdlog::details::log_msg& logged, spdlog::memory_buf_t& lines) override {
    const auto add = [&](const std::string& severity, std::string_view text) {
      if (!text.empty())
        fmt::format_to(std::back_inserter(lines), "{}{}{}\n", label(program_, "locus"), severity,
                       text);
    };
    if (const Entry entry{logged}; entry.foreign) {
      lines.append(entry.message);
    } else {
      add(severity(logged.level), entry.message);
      for (const std::string_view hint : split(entry.hint, '\n')) add(label("hint", "note"), hint);
    }
  }

  std::unique_ptr<formatter> clone() const override {
    return std::make_unique<TextFormatter>(*this);
  }

 private:
  std::string severity(spdlog::level::level_enum level) const {
    if (level >= spdlog::level::err) return label("error", "error");
    return level == spdlog::level::warn ? label("warning", "warning") : "";
  }

  std::string label(std::string_view text, std::string_view colour) const {
    const auto attributes = palette_.find(colour);
    if (attributes == palette_.end()) return fmt::format("{}: ", text);
    return fmt::format("\033[{}m{}: \033[0m", attributes->second, text);
  }

  std::string program_;
  Palette palette_;
};

class JsonFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& logged, spdlog::memory_buf_t& line) override {
    const Entry entry{logged};
    const auto second = std::chrono::floor<std::chrono::seconds>(logged.time);
    const auto level = spdlog::level::to_string_view(logged.level);
    Json object{
        {"time", fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(second.time_since_epoch().count()),
                             (logged.time - second) / std::chrono::milliseconds{1})},
        {"level", entry.foreign ? "notice" : std::string{level.begin(), level.end()}},
        {"message", trim(entry.message)}};
    if (!entry.hint.empty()) object["hint"] = entry.hint;
    line.append(json_line(object));
  }

  std::unique_ptr<formatter> clone() const override { return json_formatter(); }
};

}  // namespace

std::unique_ptr<spdlog::formatter> text_formatter(std::string_view program) {
  return std::make_unique<TextFormatter>(program, palette_from_environment());
}

std::unique_ptr<spdlog::formatter> json_formatter() { return std::make_unique<JsonFormatter>(); }

}  // namespace walcat::report
