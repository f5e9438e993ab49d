#include "walcat/sink/command/command_sink.hpp"

#include <unistd.h>

#include <algorithm>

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

CommandSink::CommandSink(const Settings& settings, const std::string& slot)
    : settings_(settings),
      run_id_(microseconds_now()),
      queue_(settings.batch_size),
      runner_(settings, slot),
      worker_(std::in_place, finished_) {}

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
  const bool has_work = delivery_ || queue_.next().lines > 0;
  state_.undelivered = attempt_.valid() || (has_work && !is_halted_);
  state_.syncing = delivered_ < sync_goal_ && (attempt_.valid() || !has_given_up());
  return state_;
}

Watch CommandSink::watch() const {
  if (attempt_.valid()) return {.fd = finished_.fd()};
  return {.deadline = delivery_ && !has_given_up() ? delivery_->next_attempt : never};
}

void CommandSink::take_batch() {
  state_.accepted = state_.durable = queue_.take_reached_mark().value_or(state_.durable);
  const BatchQueue::Batch batch = queue_.next();
  if (batch.lines == 0) return;
  BatchFile file{fmt::format("{}-{:012}", run_id_, batches_ + 1), batch.bytes};
  ++batches_;
  queue_.remove(batch.lines);
  delivery_ = Delivery{.file = std::move(file), .mark = queue_.take_reached_mark()};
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
  // The end of a split transaction may have come while its last lines were with the command.
  const Mark mark = queue_.take_reached_mark().value_or(delivery.mark.value_or(state_.durable));
  state_.accepted = state_.durable = mark;
  state_.progress = delivered_ = queue_.removed();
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
