#include "walcat/source/parallel/jobs.hpp"

#include <algorithm>
#include <cstdio>

#include <fmt/core.h>

#include "walcat/base/big_endian.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/base/units.hpp"
#include "walcat/pg/catalog/slot.hpp"

namespace walcat::source::parallel {

Job::Job(const Settings& settings, std::string slot, Waiter& waiter)
    : settings_(settings),
      slot_(std::move(slot)),
      connection_(open_job_connection(settings, waiter)) {
  // Pass notices on, because a plugin may warn of changes that it leaves out.
  PQsetNoticeProcessor(
      connection_.handle(),
      [](void*, const char* text) { static_cast<void>(std::fputs(text, stderr)); }, nullptr);
  if (settings.requires_publications) guard_.emplace(connection_);
}

void Job::start(const Range& range) {
  log::debug("decoding {} to {} ({}, after reading {} again) on slot {}", range.begin.text(),
             range.end.text(), readable_size(range.size()), readable_size(range.reread()), slot_);
  connection_.query(fmt::format("SELECT pg_copy_logical_replication_slot({}, '{}', true)",
                                connection_.quote(pg::lead_slot_name(settings_.slot)), slot_),
                    "copy the slot for a job");
  std::string options;
  for (const auto& [name, value] : settings_.options)
    options += ", " + connection_.quote(name) + ", " + connection_.quote(value.value_or(""));
  copy_.begin(
      fmt::format("COPY (SELECT lsn, data FROM pg_logical_slot_peek_binary_changes('{0}', '{1}', "
                  "NULL{2})) TO STDOUT (FORMAT binary); SELECT pg_drop_replication_slot('{0}')",
                  slot_, range.end.text(), options));
  connection_.flush();
  range_ = range;
  start_time_ = Clock::now();
  expects_header_ = true;
  output_bytes_ = 0;
}

std::optional<Job::Row> Job::receive() {
  for (;;) {
    const std::optional<std::string_view> data = copy_.next();
    if (guard_ && guard_->has_heard()) fail("a publication is younger than one of its changes");
    if (!copy_.error().empty()) fail(copy_.error());
    if (!data) return std::nullopt;
    if (const auto row = parse(*data)) return row;
  }
}

// Parses binary COPY data. A message holds one row or the trailer; the first has the header too.
std::optional<Job::Row> Job::parse(std::string_view data) {
  using namespace std::string_view_literals;
  constexpr auto header = "PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0"sv;
  constexpr auto trailer = "\xFF\xFF"sv;
  constexpr auto two_fields_and_size_of_lsn = "\0\2\0\0\0\x08"sv;
  constexpr std::size_t lsn_offset = two_fields_and_size_of_lsn.size();
  constexpr std::size_t size_offset = lsn_offset + sizeof(std::uint64_t);
  constexpr std::size_t bytes_offset = size_offset + sizeof(std::uint32_t);
  constexpr std::size_t large = std::size_t{256} << 10U;

  if (std::exchange(expects_header_, false)) {
    if (!data.starts_with(header)) fail("the COPY data has an unknown header");
    data.remove_prefix(header.size());
  }
  if (data.empty() || data == trailer) return std::nullopt;
  if (data.size() < bytes_offset || !data.starts_with(two_fields_and_size_of_lsn) ||
      big_endian<std::uint32_t>(data.substr(size_offset)) != data.size() - bytes_offset)
    fail("the COPY data has a malformed row");
  output_bytes_ += data.size();
  had_large_message_ = had_large_message_ || data.size() >= large;
  return Row{Lsn{big_endian<std::uint64_t>(data.substr(lsn_offset))}, data.substr(bytes_offset)};
}

void Job::fail(std::string_view cause) const {
  throw Error{ErrorKind::jobs_failed, fmt::format("could not decode {} to {}: {}",
                                                  range_.begin.text(), range_.end.text(), cause)};
}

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
  // An advance moves restart_lsn only to the first candidate that it finds. If there seem to be
  // later candidates, a second advance to the same position moves restart_lsn to the last one.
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
  has_ended_ = true;  // Stays true if anything throws, so that no range follows a missing one.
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
