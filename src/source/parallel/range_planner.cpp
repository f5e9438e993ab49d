#include "walcat/source/parallel/range_planner.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/environment.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"

namespace walcat::source::parallel {
namespace {

constexpr std::uint64_t megabyte = std::uint64_t{1} << 20U;

constexpr std::uint64_t least_range = 16 * megabyte;
constexpr std::uint64_t usual_range = 64 * megabyte;
constexpr std::uint64_t largest_range = 1024 * megabyte;
constexpr std::uint64_t largest_reread = 2048 * megabyte;
constexpr std::uint64_t huge_transaction = 96 * megabyte;

bool rereads_too_much(const Range& range, const RangeLimits& limits) {
  return range.reread() >
         std::max(limits.free_reread, std::clamp(4 * range.size(), usual_range, largest_reread));
}

}  // namespace

RangeLimits range_limits() {
  const auto parts = split(environment_variable("WALCAT_TEST_RANGES"), ',');
  if (parts.size() != 2) return {};
  const std::uint64_t size = parse_number<std::uint64_t>(parts[0]).value_or(0);
  if (size == 0) return {};
  return {.least_backlog = size / 8,
          .free_reread = UINT64_MAX,
          .largest_random_size = size,
          .seed = parse_number<std::uint32_t>(parts[1]).value_or(1)};
}

// If a cut lay in a page's header, the range before it would read on to the page's first record,
// and the range after it would take that record too. A page is a multiple of 1 kB.
Lsn cut_before(Lsn position) {
  constexpr std::uint64_t longest_header = 40;
  const std::uint64_t aligned = position.value() - (position.value() % 8);
  const std::uint64_t in_page = aligned % 1024;
  return Lsn{in_page <= longest_header ? aligned - in_page : aligned};
}

BacklogVerdict check_backlog(const Range& backlog, const RangeLimits& limits) {
  if (backlog.size() < limits.least_backlog) return BacklogVerdict::too_short;
  // A range is at least as long as the WAL that it reads again, and a single range gains nothing.
  const bool is_too_old =
      backlog.reread() > std::max(limits.free_reread, std::min(largest_reread, backlog.size()));
  return is_too_old ? BacklogVerdict::restart_too_old : BacklogVerdict::faster;
}

bool is_worth_a_reconnect(const Range& backlog, const RangeLimits& limits) {
  return backlog.size() >= 8 * limits.least_backlog &&
         check_backlog(backlog, limits) == BacklogVerdict::faster;
}

RangePlanner::RangePlanner(std::size_t jobs, std::uint64_t temp_file_limit,
                           const RangeLimits& limits)
    : jobs_(jobs), most_output_(temp_file_limit / 2), limits_(limits), random_(limits.seed) {}

std::optional<Range> RangePlanner::next(const Range& rest, bool grows) {
  if (grows && rest.size() < limits_.least_backlog / 2) return std::nullopt;
  Range range = rest;
  range.end = cut_before(std::min(rest.end, Lsn{rest.begin.value() + size_for(rest)}));
  if (range.size() == 0) return std::nullopt;
  if (range.end < cut_before(rest.end) && rereads_too_much(range, limits_)) {
    throw Error{
        ErrorKind::jobs_failed,
        fmt::format("the slot's restart_lsn is {} behind {}, which each job would read again",
                    readable_size(range.reread()), range.begin.text())};
  }
  ++planned_;
  return range;
}

std::uint64_t RangePlanner::size_for(const Range& rest) {
  constexpr std::uint64_t past_any_header = 64;
  if (limits_.largest_random_size != 0)
    return past_any_header + (random_() % limits_.largest_random_size);

  const auto wal_for = [&](std::uint64_t output) {
    return static_cast<std::uint64_t>(static_cast<double>(output) / density_);
  };
  // Short ranges first, so that output begins soon and the jobs send at different times. Short
  // ones last, so that the jobs end together.
  std::uint64_t size =
      std::min({usual_range, wal_for(2 * usual_range), least_range * (planned_ + 1),
                std::max(least_range, rest.size() / jobs_)});
  // Otherwise reading the same WAL again would take most of the time.
  size = std::max(size, rest.reread());
  if (size + (least_range / 2) > rest.size()) size = rest.size() + past_any_header;
  return std::clamp(wal_for(most_output_), std::min(size, megabyte), std::min(size, largest_range));
}

void RangePlanner::note_output(const Range& range, std::uint64_t bytes) {
  // The estimate falls slowly, because a range that is too long can fail, and a short one cannot.
  const double seen = static_cast<double>(bytes) / static_cast<double>(range.size());
  density_ = std::max({seen, density_ / 2, 1.0});
}

std::optional<Lsn> HugeTransactionWatch::check(const Range& range, std::uint64_t bytes) {
  if (bytes > 0 || !empty_since_) {
    empty_since_ = bytes > 0 ? Lsn{} : range.begin;
    return std::nullopt;
  }
  // Unlike WAL that merely has no output, an open transaction holds restart_lsn back.
  const Range spanned{.begin = std::max(empty_since_, range.restart), .end = range.end};
  const bool is_huge = spanned.size() >= huge_transaction && spanned.size() >= 3 * range.size() / 2;
  return is_huge ? std::optional{spanned.begin} : std::nullopt;
}

}  // namespace walcat::source::parallel
