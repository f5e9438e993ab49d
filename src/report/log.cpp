#include "walcat/report/log.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <map>
#include <mutex>
#include <sstream>

#include <fmt/chrono.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include "walcat/base/environment.hpp"
#include "walcat/base/json.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/report/advice.hpp"

namespace walcat::report {
namespace {

/// The logger of what libraries print.
constexpr const char* foreign_logger = "foreign";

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

std::string as_json(const spdlog::details::log_msg& logged) {
  const Entry entry{logged};
  const auto second = std::chrono::floor<std::chrono::seconds>(logged.time);
  const auto level = spdlog::level::to_string_view(logged.level);
  Json object{
      {"time", fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(second.time_since_epoch().count()),
                           (logged.time - second) / std::chrono::milliseconds{1})},
      {"level", entry.foreign ? "notice" : std::string{level.begin(), level.end()}},
      {"message", trim(entry.message)}};
  if (!entry.hint.empty()) object["hint"] = entry.hint;
  return json_line(object);
}

/// Standard error, on which the log and the status line must not run into each other.
class Console final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void set_format(LogFormat format, std::string_view program) {
    const std::scoped_lock lock{mutex_};
    format_ = format;
    program_ = program;
  }

  void show_status(std::string_view line) {
    const std::scoped_lock lock{mutex_};
    put({}, line);
  }

 protected:
  void sink_it_(const spdlog::details::log_msg& logged) override {
    // The status comes back with its next change.
    put(format_ == LogFormat::json ? as_json(logged) : as_text(logged), {});
  }

  void flush_() override {}

 private:
  /// "NAME: error: ...", coloured as PG_COLOR and PG_COLORS ask. Info lines have no label.
  std::string as_text(const spdlog::details::log_msg& logged) const {
    const Entry entry{logged};
    if (entry.foreign) return std::string{entry.message};
    std::string lines;
    const auto add = [&](const std::string& severity, std::string_view text) {
      if (!text.empty()) lines += fmt::format("{}{}{}\n", label(program_, "locus"), severity, text);
    };
    add(severity(logged.level), entry.message);
    for (const std::string_view hint : split(entry.hint, '\n')) add(label("hint", "note"), hint);
    return lines;
  }

  std::string severity(spdlog::level::level_enum level) const {
    if (level >= spdlog::level::err) return label("error", "error");
    return level == spdlog::level::warn ? label("warning", "warning") : "";
  }

  std::string label(std::string_view text, std::string_view colour) const {
    const auto attributes = palette_.find(colour);
    if (attributes == palette_.end()) return fmt::format("{}: ", text);
    return fmt::format("\033[{}m{}: \033[0m", attributes->second, text);
  }

  void put(std::string_view lines, std::string_view status) {
    // The cursor rests at the line's start, so that what other programs print begins there too.
    const std::string text = fmt::format("{}{}{}{}", has_status_ ? "\r\033[K" : "", lines, status,
                                         status.empty() ? "" : "\r");
    has_status_ = !status.empty();
    static_cast<void>(std::fwrite(text.data(), 1, text.size(), stream_));
  }

  LogFormat format_ = LogFormat::text;
  std::string program_;
  Palette palette_ = palette_from_environment();
  std::FILE* stream_ = stderr;
  bool has_status_ = false;
};

Console& console() { return dynamic_cast<Console&>(*spdlog::default_logger()->sinks().front()); }

ssize_t log_foreign(void* /*cookie*/, const char* bytes, std::size_t size) {
  if (const auto logger = spdlog::default_logger())
    logger->clone(foreign_logger)->log(spdlog::level::warn, spdlog::string_view_t{bytes, size});
  return static_cast<ssize_t>(size);
}

// libpq prints the notices that come while it connects before it can be given a function for them,
// and its warnings about files in any case.
void capture_stderr() {
  std::FILE* const stream = ::fopencookie(nullptr, "w", {.write = log_foreign});
  if (stream == nullptr || std::setvbuf(stream, nullptr, _IOLBF, 0) != 0)
    throw os_error(ErrorKind::refused, errno, "could not set up the log");
  stderr = stream;
}

}  // namespace

void set_up_log() {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("", std::make_shared<Console>()));
  capture_stderr();
}

void format_log(LogFormat format, std::string_view program) {
  console().set_format(format, program);
}

void be_verbose() { spdlog::set_level(spdlog::level::debug); }

void log_error(const Error& error) {
  const std::string_view message = error.what();
  const std::string hint = advise(error).hint;
  if (!message.empty() || !hint.empty()) log::write(log::Level::error, message, hint);
}

void show_status(std::string_view line) { console().show_status(line); }

}  // namespace walcat::report
