#include "walcat/report/log.hpp"

#include <cerrno>
#include <cstdio>
#include <mutex>

#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include "walcat/base/log.hpp"
#include "walcat/report/advice.hpp"
#include "walcat/report/log_formats.hpp"

namespace walcat::report {
namespace {

/// Standard error, on which the log and the status line must not run into each other.
class Console final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void show_status(std::string_view line) {
    const std::scoped_lock lock{mutex_};
    put({}, line);
  }

 protected:
  void sink_it_(const spdlog::details::log_msg& logged) override {
    spdlog::memory_buf_t lines;
    formatter_->format(logged, lines);
    put({lines.data(), lines.size()}, {});  // The status comes back with its next change.
  }
  void flush_() override {}

 private:
  void put(std::string_view lines, std::string_view status) {
    // The cursor rests at the line's start, so that what other programs print begins there too.
    const std::string text = fmt::format("{}{}{}{}", has_status_ ? "\r\033[K" : "", lines, status,
                                         status.empty() ? "" : "\r");
    has_status_ = !status.empty();
    static_cast<void>(std::fwrite(text.data(), 1, text.size(), stream_));
  }

  std::FILE* stream_ = stderr;
  bool has_status_ = false;
};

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
  spdlog::default_logger()->set_formatter(format == LogFormat::json ? json_formatter()
                                                                    : text_formatter(program));
}

void be_verbose() { spdlog::set_level(spdlog::level::debug); }

void log_error(const Error& error) {
  const std::string_view message = error.what();
  const std::string hint = advise(error).hint;
  if (!message.empty() || !hint.empty()) log::write(log::Level::error, message, hint);
}

void show_status(std::string_view line) {
  dynamic_cast<Console&>(*spdlog::default_logger()->sinks().front()).show_status(line);
}

}  // namespace walcat::report
