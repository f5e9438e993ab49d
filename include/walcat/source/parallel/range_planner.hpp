#pragma once

#include <cstdint>
#include <optional>
#include <random>

#include "walcat/base/lsn.hpp"

namespace walcat::source::parallel {

/// The planner's limits that tests override, so that a small backlog gets many ranges.
struct RangeLimits {
  /// A shorter backlog is left to the walsender.
  std::uint64_t least_backlog = std::uint64_t{32} << 20U;
  /// A range may always read this much earlier WAL again.
  std::uint64_t free_reread = 0;
  /// Unless this is 0, the ranges get random sizes up to it.
  std::uint64_t largest_random_size = 0;
  std::uint32_t seed = 1;
};

/// The defaults, or what WALCAT_TEST_RANGES=BYTES,SEED asks for.
RangeLimits range_limits();

/// The transactions whose commit records start at or after `begin` and before `end`.
struct Range {
  /// The restart_lsn, from which the server has to read in order to decode those transactions.
  Lsn restart;
  Lsn begin;
  Lsn end;

  /// Zero if `end` is not beyond `begin`.
  std::uint64_t size() const { return end > begin ? end.value() - begin.value() : 0; }
  /// The WAL before the range that has to be read again.
  std::uint64_t reread() const { return Range{.begin = restart, .end = begin}.size(); }
};

/// The last place at or before `position` where two ranges may meet.
Lsn cut_before(Lsn position);

/// Whether jobs would get through a backlog sooner than the walsender.
enum class BacklogVerdict : std::uint8_t { faster, too_short, restart_too_old };

BacklogVerdict check_backlog(const Range& backlog, const RangeLimits& limits = range_limits());
/// Whether it is worth ending a walsender's stream for jobs.
bool is_worth_a_reconnect(const Range& backlog, const RangeLimits& limits = range_limits());

/// Cuts a backlog into ranges. It does no I/O.
class RangePlanner {
 public:
  RangePlanner(std::size_t jobs, std::uint64_t temp_file_limit,
               const RangeLimits& limits = range_limits());

  /// Returns the next range of `rest`, or nothing if the walsender should go on from there. If the
  /// backlog `grows`, its last part is left to the walsender. Throws `jobs_failed` if the job would
  /// spend most of its time reading the WAL before the range again.
  std::optional<Range> next(const Range& rest, bool grows);
  void note_output(const Range& range, std::uint64_t bytes);

 private:
  std::uint64_t size_for(const Range& rest);

  std::size_t jobs_;
  std::uint64_t most_output_;
  RangeLimits limits_;
  std::uint64_t planned_ = 0;
  /// The bytes of output for each byte of WAL, lately.
  double density_ = 1;
  std::minstd_rand random_;
};

/// Notices a transaction that spans many ranges, each of which then decodes it in vain.
class HugeTransactionWatch {
 public:
  /// Call this for each range, in order. Returns where a huge transaction seems to begin, if any.
  std::optional<Lsn> check(const Range& range, std::uint64_t bytes);

 private:
  /// The beginning of the ranges without output; 0/0 if the last range had some.
  Lsn empty_since_;
};

}  // namespace walcat::source::parallel
