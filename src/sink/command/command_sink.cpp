#include "walcat/sink/command/command_sink.hpp"

#include <unistd.h>

#include <algorithm>
#include <cassert>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::sink::command {
namespace {

using namespace std::chrono_literals;

Duration pause_after(unsigned attempts) {
  constexpr Duration first = 250ms;
  constexpr Duration longest = 30s;
  return std::min(first * (1U << std::min(attempts - 1, 16U)), longest);
}

bool has_lost_its_reader(int pipe) {
  pollfd status{.fd = pipe};
  return ::poll(&status, 1, 0) > 0 && (status.revents & POLLERR) != 0;
}

/// With the batch's number after it, ids never repeat and sort in the order of the stream.
std::string microseconds_now() {
  return std::to_string(std::chrono::system_clock::now().time_since_epoch() / 1us);
}

}  // namespace

// An unfinished line has to be able to go on, so it alone never fills a batch.
bool fill_a_batch(const Lines& lines, BatchSize limit) {
  return lines.count() >= limit.lines || (lines.count() > 0 && lines.rest().size() >= limit.bytes);
}

std::size_t next_batch(const Lines& lines, BatchSize limit) {
  if (lines.count() == 0) return 0;
  const std::size_t most = std::clamp(lines.whole_lines(limit.bytes), lines.size_of(1),
                                      lines.size_of(std::min(lines.count(), limit.lines)));
  const std::size_t marked = lines.whole_transactions(most);
  return marked == 0 && fill_a_batch(lines, limit) ? most : marked;
}

CommandSink::CommandSink(const Settings& settings, const std::string& slot)
    : settings_(settings),
      run_id_(microseconds_now()),
      runner_(settings, slot),
      worker_(std::in_place, finished_) {}

void CommandSink::mark(const Mark& mark, const SourceStates& /*changes*/) {
  last_mark_ = mark.number;
  queue_.mark(mark);
}

void CommandSink::close() {
  worker_.reset();
  if (!attempt_.valid() || !delivery_) return;
  try {
    end_attempt(*delivery_);
  } catch (const Error& /*interrupted*/) {
    log::warn("ended the command of --exec, which had not finished batch {}", delivery_->file.id());
  } catch (const std::future_error&) {
    log::debug("batch {} did not get to the command", delivery_->file.id());
  }
}

State CommandSink::poll(const Polling& polling) {
  is_stopping_ = polling.is_stopping;
  finished_.clear();
  try {
    if (delivery_ && is_ready(attempt_)) end_attempt(*delivery_);
    if (is_stopping_ && delivery_ && !attempt_.valid() && !has_given_up())
      state_.failure.emplace(ErrorKind::interrupted, "interrupted");
    if (!delivery_ && !has_given_up()) take_batch();
    if (delivery_ && !attempt_.valid() && !has_given_up() &&
        Clock::now() >= delivery_->next_attempt)
      begin_attempt(*delivery_);
  } catch (const Error& error) {
    state_.failure = error;
  }
  // Lines that only wait for the rest of their batch do not count, or the output would seem stuck.
  const bool has_work = delivery_ || next_batch(queue_, settings_.batch_size) > 0;
  state_.undelivered = attempt_.valid() || (has_work && !is_halted_);
  state_.syncing = state_.durable.number < sync_goal_ && (attempt_.valid() || !has_given_up());
  return state_;
}

Watch CommandSink::watch() const {
  if (attempt_.valid()) return {.fd = finished_.fd()};
  return {.deadline = delivery_ && !has_given_up() ? delivery_->next_attempt : never};
}

void CommandSink::take_batch() {
  assert(!delivery_);
  take_marks();
  const std::size_t size = next_batch(queue_, settings_.batch_size);
  if (size == 0) return;
  delivery_ =
      Delivery{{fmt::format("{}-{:012}", run_id_, batches_ + 1), queue_.rest().substr(0, size)}};
  ++batches_;
  queue_.consume(size);
  queue_.compact();
}

void CommandSink::take_marks() {
  state_.accepted = state_.durable = queue_.take_marks(queue_.offset()).value_or(state_.durable);
}

void CommandSink::begin_attempt(Delivery& delivery) {
  if (!worker_) return;
  attempt_ = worker_->submit(
      [this, &file = delivery.file, attempt = ++delivery.attempts](Waiter& waiter) -> std::string {
        try {
          return runner_.run(file, attempt, waiter);
        } catch (const Error& error) {
          if (error.kind() == ErrorKind::interrupted) throw;
          return fmt::format("did not start ({})", error.what());
        }
      });
}

void CommandSink::end_attempt(Delivery& delivery) {
  if (const std::string failure = attempt_.get(); !failure.empty()) {
    note_failure(delivery, failure);
    return;
  }
  if (delivery.attempts > 1) {
    log::info("the command of --exec succeeded on batch {}, at attempt {}", delivery.file.id(),
              delivery.attempts);
  }
  take_marks();
  state_.progress = queue_.offset();
  delivery_.reset();
}

void CommandSink::note_failure(Delivery& delivery, const std::string& what) {
  const std::string message =
      fmt::format("the command of --exec {} on batch {}", what, delivery.file.id());
  if (has_lost_its_reader(STDOUT_FILENO)) {
    // As under "| head". The command shares our output, so it would fail for ever.
    state_.failure.emplace(ErrorKind::reader_gone, message + ", and nobody reads its output");
  } else if (!settings_.retries) {
    state_.failure.emplace(ErrorKind::rejected, message, "The batch was not confirmed.");
  } else if (is_stopping_ || is_halted_) {
    log::warn("{}", message);
  } else {
    const Duration pause = pause_after(delivery.attempts);
    log::warn("{}; trying again in {:g}s", message, std::chrono::duration<double>{pause}.count());
    ++state_.failed_attempts;
    delivery.next_attempt = Clock::now() + timeouts::scaled(pause);
  }
}

}  // namespace walcat::sink::command
