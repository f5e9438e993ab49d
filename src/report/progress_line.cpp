#include "walcat/report/progress_line.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"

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

}  // namespace walcat::report
