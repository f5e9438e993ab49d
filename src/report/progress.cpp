#include "walcat/report/progress.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <functional>

#include "walcat/base/environment.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/report/log.hpp"
#include "walcat/report/progress_line.hpp"

namespace walcat::report {
namespace {

using namespace std::chrono_literals;

constexpr Duration time_between_draws = 250ms;
constexpr Duration time_between_log_lines = 10s;

bool data_goes_to_the_terminal(const ProgressSettings& settings) {
  struct stat terminal{};
  struct stat data{};
  if (settings.data_file == "-") return ::isatty(STDOUT_FILENO) != 0;
  return settings.data_file == "/dev/tty" ||
         (::fstat(STDERR_FILENO, &terminal) == 0 &&
          ::stat(settings.data_file.c_str(), &data) == 0 && data.st_rdev == terminal.st_rdev);
}

bool may_draw(const ProgressSettings& settings) {
  return ::isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb" &&
         settings.log_format == LogFormat::text && !data_goes_to_the_terminal(settings);
}

void draw(const ProgressLine& line) {
  // A job in the background would draw over the prompt.
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  if (foreground > 0 && foreground != ::getpgrp()) return;
  winsize size{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  // Some terminals wrap as soon as the last column is written.
  show_status(line.fitted(size.ws_col > 0 ? size.ws_col - 1U : 79U));
}

void keep_showing(const std::stop_token& stop, const Meter& meter, bool draws) {
  ProgressLine line{draws ? 5s : time_between_log_lines};
  Waiter waiter{stop};
  Instant next_log_line = Clock::now() + time_between_log_lines;
  bool begun = false;
  for (bool last = false; !last;) {
    waiter.wait({.deadline = Clock::now() + time_between_draws});
    last = stop.stop_requested();
    const Instant now = Clock::now();
    const StreamStats stats = meter.read(now);
    begun = stats.phase != StreamStats::Phase::starting;
    if (!begun) continue;  // There may be a password prompt.
    line.add(stats, now);
    if (draws && !last) draw(line);
    if (draws || now < next_log_line) continue;
    log::write(log::Level::info, line.plain());
    next_log_line = now + time_between_log_lines;
  }
  show_status({});
  if (begun) log::write(log::Level::info, line.summary());
}

}  // namespace

bool shows_progress(const ProgressSettings& settings) {
  // A reader such as jq most likely prints to the same terminal.
  struct stat output{};
  const bool piped =
      settings.data_file == "-" && ::fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
  return settings.wanted.value_or(settings.has_end && !piped && may_draw(settings));
}

std::jthread show_progress(const Meter& meter, const ProgressSettings& settings) {
  return std::jthread{keep_showing, std::cref(meter), may_draw(settings)};
}

}  // namespace walcat::report
