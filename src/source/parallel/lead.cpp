#include "walcat/source/parallel/lead.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/source/parallel/server.hpp"

namespace walcat::source::parallel {

Lead::Lead(const Settings& settings, Waiter& waiter)
    : settings_(settings),
      connection_(open_job_connection(settings, waiter)),
      planner_(settings.jobs, settings.temp_file_limit),
      next_begin_(settings.begin) {
  const std::string name = pg::lead_slot_name(settings.slot);
  backlog_ = backlog_in(
      connection_.query(fmt::format("SELECT pg_copy_logical_replication_slot({}, {}, true); {}",
                                    connection_.quote(settings.slot), connection_.quote(name),
                                    backlog_query(connection_, name, settings.waits_for_standbys)),
                        "copy the slot"));
  if (backlog_.begin == settings.confirmed) return;
  connection_.execute(fmt::format("SELECT pg_drop_replication_slot({})", connection_.quote(name)));
  throw Error{ErrorKind::server, "another reader has moved the slot to " + backlog_.begin.text()};
}

void Lead::prepare() {
  if (has_ended_ || backlog_.begin == next_begin_ || next_begin_ == settings_.limit) return;
  const Lsn earlier = backlog_.restart;
  advance();
  // An advance takes the restart position only to the first place that would do. If there seem to
  // be later ones, an advance to the same position takes it to the last.
  const Range moved{.begin = earlier, .end = backlog_.restart};
  if (moved.size() > 0 && backlog_.reread() > moved.size()) advance();
}

void Lead::advance() {
  const std::string name = pg::lead_slot_name(settings_.slot);
  connection_.begin(fmt::format("SELECT pg_replication_slot_advance({}, '{}'); {}",
                                connection_.quote(name), next_begin_.text(),
                                backlog_query(connection_, name, settings_.waits_for_standbys)));
  const auto row = connection_.finish(Clock::now() + timeouts::range_limit());
  std::string cause = row ? row->error_message() : "the server does not answer";
  if (row && row->succeeded()) {
    backlog_ = backlog_in(*row);
    if (backlog_.begin == next_begin_) return;
    cause = "it is at " + backlog_.begin.text();
  }
  has_ended_ = true;
  throw Error{ErrorKind::server, fmt::format("could not advance the slot's copy to {}: {}",
                                             next_begin_.text(), cause)};
}

std::unique_ptr<Job> Lead::start(std::unique_ptr<Job> job) {
  prepare();
  if (has_ended_ || next_begin_ == settings_.limit) return nullptr;
  if (job) planner_.note_output(job->range(), job->output_bytes());

  Range rest = backlog_;
  if (settings_.limit) rest.end = std::min(rest.end, settings_.limit);
  has_ended_ = true;  // Also if anything fails, so that no later range follows a missing one.
  const std::optional<Range> range = planner_.next(rest, /*grows=*/rest.end != settings_.limit);
  if (!range) return nullptr;
  if (!job || job->had_large_message()) {
    job.reset();
    job = std::make_unique<Job>(settings_, job_slot_name(settings_.slot, pid(), ++jobs_opened_),
                                connection_.waiter());
  }
  job->start(*range);
  next_begin_ = range->end;
  has_ended_ = false;
  return job;
}

}  // namespace walcat::source::parallel
