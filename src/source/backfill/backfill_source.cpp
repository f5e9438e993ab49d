#include "walcat/source/backfill/backfill_source.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/log.hpp"
#include "walcat/pg/catalog/findings.hpp"

namespace walcat::source::backfill {
namespace {

/// Polling while a chunk is written lets the worker read the next chunk meanwhile.
constexpr std::uint64_t lines_between_polls = 2048;
constexpr int most_failures_of_a_drain = 3;
/// The count of failures restarts after this long without one. It exceeds a query's timeout.
constexpr Duration time_between_outages = std::chrono::minutes{2};

}  // namespace

BackfillSource::BackfillSource(Context context, change::Selector& selector,
                               const pg::Parameters& parameters)
    : context_(std::move(context)),
      selector_(selector),
      reading_(parameters, finished_),
      whole_(context_, parameters, finished_) {
  selector_.set_observer(&observer_);
  selector_.set_interceptor(std::bind_front(&StreamObserver::intercept, &observer_));
}

BackfillSource::~BackfillSource() {
  selector_.set_observer(nullptr);
  selector_.set_interceptor(nullptr);
}

std::optional<Event> BackfillSource::next() {
  if (step_ != Step::wait) return next_line();
  poll();
  if (has_output() || !is_over()) {
    has_heard_output_ = false;
    return has_output() ? std::optional<Event>{Rows{0}} : std::nullopt;
  }
  // An output of tables may yet find one stale in what it has been given.
  if (!context_.settings.follows_ddl() || has_heard_output_) return End{};
  has_heard_output_ = true;
  step_ = Step::sync;
  return Await::durable;
}

std::optional<Event> BackfillSource::next_line() {
  auto rows = writer_.peek();
  if (!rows && whole_.is_writing()) {
    finished_.clear();
    whole_.write(writer_);
    rows = writer_.peek();
    if (!rows && whole_.is_writing()) return std::nullopt;
  }
  if (rows) return Rows{*rows};
  step_ = Step::mark;
  syncs_ = lines_ > 0 && context_.settings.syncs_each_chunk;
  return Mark{.syncs = syncs_};
}

void BackfillSource::accept() {
  switch (step_) {
    case Step::wait:
      begin_writing();
      break;
    case Step::write:
      writer_.write_next();
      if (++lines_ % lines_between_polls == 0) poll_quietly([&] { chunks_.poll(); });
      break;
    case Step::mark:
      writer_.finish();
      context_.states.store();
      step_ = syncs_ ? Step::sync : Step::wait;
      break;
    case Step::sync:
      step_ = Step::wait;
      break;
  }
}

void BackfillSource::begin_writing() {
  if (whole_.is_ready()) {
    whole_.write(writer_);
  } else if (reviewer_.is_ready()) {
    reviewer_.apply();
  } else if (chunks_.is_ready()) {
    chunks_.write(writer_);
  }
  lines_ = 0;
  step_ = Step::write;
}

Watch BackfillSource::watch() const {
  if (step_ != Step::wait) return {.fd = finished_.fd(), .deadline = whole_.deadline()};
  const Watch looks = reviewer_.watch();
  const Instant deadline = std::min({looks.deadline, chunks_.deadline(), whole_.deadline()});
  return {
      .fd = finished_.fd(), .deadline = has_output() ? at_once : deadline, .second_fd = looks.fd};
}

// Servers before 16 send a renamed schema's old name until the stream ends, which would make its
// tables stale again after each change.
std::string_view BackfillSource::restart_reason() const {
  const bool for_schema = reviewer_.has_seen_new_schema() && context_.settings.restarts_for_schemas;
  const bool is_due = (for_schema || reviewer_.needs_new_walsender()) && step_ == Step::wait;
  return is_due ? "have the server read its catalog anew" : "";
}

void BackfillSource::poll() {
  finished_.clear();
  poll_quietly([&] { chunks_.poll(); });
  whole_.poll();
  context_.changes.catalog().move_to({context_.position()});
  poll_quietly([&] { reviewer_.poll(); });
}

// A failure only warns, because the stream can go on while the server refuses more connections.
void BackfillSource::poll_quietly(const std::function<void()>& poll) {
  try {
    poll();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::refused) throw;
    const std::string message =
        fmt::format("the backfill cannot go on: {}", printable(error.what()));
    if (std::exchange(failed_at_, Clock::now()) + time_between_outages < Clock::now())
      failures_ = 0;
    if (++failures_ == most_failures_of_a_drain && context_.settings.ends) {
      failure_.emplace(ErrorKind::refused, message);
    } else if (std::exchange(last_warning_, message) != message || failures_ == 1) {
      log::warn("{}; walcat keeps trying", message);
    }
  }
}

bool BackfillSource::has_output() const {
  return (whole_.is_ready() || reviewer_.is_ready() || chunks_.is_ready()) &&
         !context_.position_to_pass();
}

bool BackfillSource::is_over() {
  if (failure_) return true;
  if (!context_.settings.ends || !reviewer_.is_settled() ||
      context_.copies.has_any_without_failure())
    return false;
  if (!context_.copies.all().empty()) {
    failure_.emplace(ErrorKind::refused, context_.copies.all().begin()->second.failure);
  } else if (const auto children = pg::find_unpublished_children(
                 {context_.changes.catalog(), context_.settings.scope.filter, context_.encoding})) {
    failure_.emplace(ErrorKind::refused, children->message, children->hint);
  }
  return true;
}

void BackfillSource::require_success() const {
  if (failure_) throw Error{*failure_};
}

}  // namespace walcat::source::backfill
