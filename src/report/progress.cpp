#include "walcat/report/progress.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <vector>

#include <fmt/format.h>

#include "walcat/base/environment.hpp"
#include "walcat/base/file_system.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"
#include "walcat/base/waiter.hpp"

namespace walcat::report {
namespace {

using namespace std::chrono_literals;

struct Part {
  int rank;  ///< The highest rank is dropped first.
  std::string text;
};

std::string_view condition(const StreamStats& stats) {
  if (stats.output.is_stalled) return "stalled";
  if (stats.phase == StreamStats::Phase::disconnected) return "disconnected";
  return stats.phase == StreamStats::Phase::snapshot ? "snapshot" : "";
}

std::string bar(double done, std::size_t width) {
  const auto filled = static_cast<std::size_t>(done * static_cast<double>(width));
  return fmt::format("[{:{}}]", std::string(filled, '#'), width);
}

std::string joined(const std::vector<Part>& parts) {
  std::string line;
  for (const Part& part : parts) {
    if (!part.text.empty()) line.append(line.empty() ? "" : "  ").append(part.text);
  }
  return line;
}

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

void ProgressLine::add(const StreamStats& stats, Instant now) {
  began_ = std::min(began_, now);
  if (!samples_.empty() && (samples_.back().stats.phase != stats.phase ||
                            samples_.back().stats.table_in_hand != stats.table_in_hand))
    samples_.clear();
  samples_.push_back({stats, now});
  while (samples_.size() > 2 && samples_[1].time + rate_window_ <= now) samples_.pop_front();
}

std::string ProgressLine::fitted(std::size_t columns) const { return text(columns, true); }

std::string ProgressLine::plain() const { return text(std::string::npos, false); }

std::string ProgressLine::summary() const {
  const auto& [stats, now] = samples_.back();
  return fmt::format("{} row{}, {} in {}", stats.changes, stats.changes == 1 ? "" : "s",
                     readable_size(stats.bytes), readable_duration(now - began_));
}

std::string ProgressLine::text(std::size_t columns, bool with_bar) const {
  const StreamStats& last = samples_.back().stats;
  const StreamStats& first = samples_.front().stats;
  const std::chrono::duration<double> span = samples_.back().time - samples_.front().time;
  const auto rate = [&](std::uint64_t StreamStats::* total) {
    const auto growth = static_cast<double>(last.*total - first.*total);
    return static_cast<std::uint64_t>(span > 0s ? growth / span.count() : 0);
  };

  std::vector<Part> parts{{0, std::string{condition(last)}}};
  if (!last.table_in_hand.empty()) parts.push_back({1, "copying " + printable(last.table_in_hand)});
  if (last.done) {
    if (with_bar)
      parts.push_back({5, bar(*last.done, std::clamp<std::size_t>(columns / 8, 8, 30))});
    parts.push_back({1, fmt::format("{}%", static_cast<int>(*last.done * 100))});
    parts.push_back({2, time_left()});
  }
  if (last.jobs > 0)
    parts.push_back({4, fmt::format("{} job{}", last.jobs, last.jobs == 1 ? "" : "s")});
  if (last.tables_to_copy > 0)
    parts.push_back({3, fmt::format("{} table{} to copy", last.tables_to_copy,
                                    last.tables_to_copy == 1 ? "" : "s")});
  parts.push_back({7, readable_count(last.changes) + " rows"});
  parts.push_back({3, readable_count(rate(&StreamStats::changes)) + " rows/s"});
  parts.push_back({6, readable_size(rate(&StreamStats::bytes)) + "/s"});
  if (last.lag) parts.push_back({4, "lag " + readable_size(last.lag->bytes)});
  if (last.lag && last.lag->time >= 2s)
    parts.push_back({8, fmt::format("({})", readable_duration(last.lag->time))});

  while (joined(parts).size() > columns)
    parts.erase(std::ranges::max_element(parts, {}, &Part::rank));
  return joined(parts);
}

std::string ProgressLine::time_left() const {
  const auto& [last, now] = samples_.back();
  const auto& [first, then] = samples_.front();
  if (!first.done || !last.done || *last.done <= *first.done) return {};
  const std::chrono::duration<double> left =
      (now - then) * ((1 - *last.done) / (*last.done - *first.done));
  if (left > std::chrono::days{365}) return {};
  return readable_duration(std::chrono::ceil<std::chrono::seconds>(left)) + " left";
}

bool shows_progress(const ProgressSettings& settings) {
  // A reader such as jq most likely prints to the same terminal.
  const bool piped = settings.data_file == "-" && file_type("-") == S_IFIFO;
  return settings.wanted.value_or(settings.has_end && !piped && may_draw(settings));
}

std::jthread show_progress(const Meter& meter, const ProgressSettings& settings) {
  return std::jthread{keep_showing, std::cref(meter), may_draw(settings)};
}

}  // namespace walcat::report
