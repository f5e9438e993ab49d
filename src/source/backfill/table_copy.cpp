#include "walcat/source/backfill/table_copy.hpp"

#include <fmt/core.h>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::source::backfill {
namespace {

using namespace std::chrono_literals;

constexpr Duration pause_after_delay = 200ms;
constexpr int reads_before_report = 8;
/// Enough for most tables to be finished in one turn.
constexpr std::uint64_t reads_a_turn = 10;

}  // namespace

TableCopy* TableCopies::find(const Name& name) {
  const auto found = copies_.find(name);
  return found != copies_.end() ? &found->second : nullptr;
}

bool TableCopies::is_valid(const Name& name, std::uint64_t attempt) const {
  const auto found = copies_.find(name);
  return found != copies_.end() && found->second.attempt == attempt;
}

void TableCopies::plan(const Name& name, std::shared_ptr<const CopyPlan> plan) {
  TableCopy& copy = copies_[name];
  if (!plan->key.empty()) copy.method = TableCopy::Method::chunks;
  copy.plan = std::move(plan);
  invalidate(copy);
}

void TableCopies::drop_plan(const Name& name) {
  TableCopy& copy = copies_.at(name);
  copy.plan.reset();
  invalidate(copy);
  ask_for_plan(name);
}

void TableCopies::note_read(const Name& name, Chunk::Status status, const std::string& problem) {
  using enum Chunk::Status;
  TableCopy& copy = copies_.at(name);
  if (status == read) {
    copy.unsuccessful_reads = 0;
    copy.failure.clear();
    if (++copy.reads % reads_a_turn == 0) copy.ticket = ++tickets_;
    return;
  }
  ++copy.unsuccessful_reads;
  if (status == too_large) copy.method = TableCopy::Method::snapshot;
  if (status == outdated) drop_plan(name);
  if (status == delayed) copy.retry_at = Clock::now() + pause_after_delay;
  if (status == delayed && copy.unsuccessful_reads == reads_before_report)
    log::info("copying table {} has to wait: {}", quoted(name), printable(problem));
  // An error that new plans do not cure was not caused by DDL.
  const bool is_persistent =
      status == outdated && !problem.empty() && copy.unsuccessful_reads >= reads_before_report;
  if (status != failed && !is_persistent) return;
  copy.retry_at = Clock::now() + timeouts::retry_pause();
  const std::string failure =
      fmt::format("could not copy table {}: {}", quoted(name), printable(problem));
  if (std::exchange(copy.failure, failure) != failure) {
    log::write(log::Level::warning, failure,
               "The stream goes on without the table's earlier rows, and walcat keeps trying. If a "
               "right is missing, the role needs SELECT on the table, USAGE on its schema, and "
               "BYPASSRLS or --enable-row-security if it has policies.");
  }
}

}  // namespace walcat::source::backfill
