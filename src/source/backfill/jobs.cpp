#include "walcat/source/backfill/jobs.hpp"

#include <fmt/core.h>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::source::backfill {
namespace {

using namespace std::chrono_literals;

constexpr Duration pause_after_delay = 200ms;
constexpr int setbacks_in_silence = 8;

}  // namespace

Job* Jobs::find(const Name& name) {
  const auto found = jobs_.find(name);
  return found != jobs_.end() ? &found->second : nullptr;
}

bool Jobs::is_valid(const Name& name, std::uint64_t attempt) const {
  const auto found = jobs_.find(name);
  return found != jobs_.end() && found->second.attempt == attempt;
}

void Jobs::plan(const Name& name, std::shared_ptr<const CopyPlan> plan) {
  Job& job = jobs_[name];
  if (!plan->key.empty()) job.method = Job::Method::chunks;
  job.plan = std::move(plan);
  invalidate(job);
}

void Jobs::drop_plan(Job& job) {
  job.plan.reset();
  invalidate(job);
  needs_plans_ = true;
}

void Jobs::note_read(const Name& name, Chunk::Status status, const std::string& problem) {
  using enum Chunk::Status;
  Job& job = jobs_.at(name);
  if (status == read) {
    job.setbacks = 0;
    job.failure.clear();
    return;
  }
  ++job.setbacks;
  if (status == too_large) job.method = Job::Method::snapshot;
  if (status == outdated) drop_plan(job);
  if (status == delayed) job.retry_at = Clock::now() + pause_after_delay;
  if (status == delayed && job.setbacks == setbacks_in_silence)
    log::info("copying table {} has to wait: {}", quoted(name), printable(problem));
  // An error that new plans do not cure was not caused by DDL.
  const bool is_incurable =
      status == outdated && !problem.empty() && job.setbacks >= setbacks_in_silence;
  if (status != failed && !is_incurable) return;
  job.retry_at = Clock::now() + timeouts::retry_pause();
  const std::string failure =
      fmt::format("could not copy table {}: {}", quoted(name), printable(problem));
  if (std::exchange(job.failure, failure) != failure) {
    log::write(log::Level::warning, failure,
               "The stream goes on without the table's earlier rows, and walcat keeps trying. If a "
               "right is missing, the role needs SELECT on the table, USAGE on its schema, and "
               "BYPASSRLS if it has policies.");
  }
}

std::string quoted(const Name& name) { return change::quoted(name, Encoding{}); }

}  // namespace walcat::source::backfill
