#include "unit/simulation.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

namespace walcat::test {

Poller::Events FakePoller::poll(std::span<const Watch> /*watches*/, Instant deadline) {
  auto& signals = timeline_.signals;
  const Instant wake =
      std::min({deadline, timeline_.kill_at, signals.empty() ? never : signals.begin()->first});
  if (wake == never) throw std::logic_error{"nothing would end this wait"};
  if (++timeline_.waits > 500'000) throw std::logic_error{"the engine spins, or never ends"};
  timeline_.now = std::max(timeline_.now + std::chrono::microseconds{1}, wake);
  if (timeline_.now >= timeline_.kill_at) {
    timeline_.kill_at = never;
    throw Killed{};
  }
  Events events;
  for (; !signals.empty() && signals.begin()->first <= timeline_.now;
       signals.erase(signals.begin())) {
    events.signals.push_back(signals.begin()->second);
  }
  return events;
}

std::optional<sink::Stored> ScriptedSink::take_stored() {
  if (!script_.traits.stores_resume_point || !store_.point) return std::nullopt;
  return sink::Stored{*store_.point, store_.states};
}

void ScriptedSink::open(const ResumePoint& point, const SourceStates& changes) {
  enqueue([this, point, changes] {
    marked_ = point;
    add_changes(state_changes_, changes);
  });
}

void ScriptedSink::write(const Record& record) {
  enqueue([this, line = fmt::format("{}{}\n", record.bytes, record.more)] { unmarked_ += line; });
}

void ScriptedSink::mark(const sink::Mark& mark, const SourceStates& changes) {
  enqueue([this, mark, changes] {
    unsynced_ += std::exchange(unmarked_, {});
    marked_.move_to(mark.position);
    add_changes(state_changes_, changes);
    state_.accepted = mark;
  });
}

void ScriptedSink::retract() {
  enqueue([this] { unmarked_.clear(); });
}

void ScriptedSink::sync(std::optional<sink::Finish> /*finish*/) {
  ++syncs_;
  enqueue([this] {
    store_.content += std::exchange(unsynced_, {});
    if (marked_.position()) store_.point = marked_;
    update(store_.states, std::exchange(state_changes_, {}));
    state_.durable = state_.accepted;
    --syncs_;
  });
}

void ScriptedSink::halt() {
  queue_.clear();
  syncs_ = 0;
}

sink::State ScriptedSink::poll(const sink::Polling& /*polling*/) {
  while (!queue_.empty() && !state_.failure && timeline_.now >= next_step_) {
    try {
      const Duration stall = script_.fault ? script_.fault() : Duration{};
      next_step_ = timeline_.now + std::max(stall, script_.pace);
      if (stall != Duration::zero()) break;
      queue_.front()();
      queue_.pop_front();
      ++state_.progress;
    } catch (const Error& error) {
      state_.failure = error;
    }
  }
  state_.undelivered = !queue_.empty();
  state_.syncing = syncs_ > 0 && !state_.failure;
  return state_;
}

Watch ScriptedSink::watch() const {
  return {.deadline = queue_.empty() || state_.failure ? never : next_step_};
}

void ScriptedSink::enqueue(std::function<void()> step) {
  queue_.push_back(std::move(step));
  store_.longest_queue = std::max(store_.longest_queue, queue_.size());
}

void Server::commit(std::size_t changes) {
  const std::size_t number = wal.size() + 1;
  Transaction transaction{.messages = {fmt::format("begin {}", number)},
                          .end = Lsn{wal_end().value() + 100}};
  for (std::size_t change = 1; change <= changes; ++change)
    transaction.messages.push_back(fmt::format("change {}.{}", number, change));
  transaction.messages.push_back(fmt::format("commit {}", number));
  wal.push_back(std::move(transaction));
}

std::string Server::output() const {
  std::string text;
  for (const Transaction& transaction : wal) {
    for (const std::string& message : transaction.messages) text += message + '\n';
  }
  return text;
}

ScriptedStream::ScriptedStream(Script script, Server& server, const Store& store,
                               const Timeline& timeline, RecordWriter& out)
    : script_(std::move(script)),
      server_(server),
      store_(store),
      timeline_(timeline),
      out_(out),
      sent_(script_.start) {
  if (script_.start < server.slot) throw std::logic_error{"the slot is beyond the start"};
  while (transaction_ < server.wal.size() && server.wal[transaction_].end <= sent_) ++transaction_;
}

source::Start ScriptedStream::open() {
  return source::StreamStart{.point = {.at = {.position = script_.start}},
                             .requested = script_.start,
                             .confirmed = server_.slot,
                             .wal_end = server_.wal_end(),
                             .indivisible = script_.holds};
}

std::optional<source::Event> ScriptedStream::next() {
  if (!has_more() || timeline_.now < next_event_) return std::nullopt;
  next_event_ = timeline_.now + script_.pace;
  if (script_.fault && script_.fault()) return source::Keepalive{sent_, /*reply_requested=*/true};
  if (transaction_ == server_.wal.size()) {
    owes_keepalive_ = false;
    return source::Keepalive{sent_};
  }
  const Server::Transaction& transaction = server_.wal[transaction_];
  last_ = {.lsn = Lsn{transaction.end.value() - 50},
           .bytes = transaction.messages[message_],
           .changes = 1};
  if (message_++ == 0) {
    last_.role = change::Role::begin;
    last_begin_ = last_.bytes;
  } else if (message_ == transaction.messages.size()) {
    last_.role = change::Role::end;
    last_.lsn = sent_ = transaction.end;
    message_ = 0;
    ++transaction_;
  }
  return last_;
}

void ScriptedStream::accept() {
  if (script_.holds && last_.role == change::Role::begin) {
    out_.hold("the script");
    return;
  }
  out_.write({last_.bytes});
  if (script_.holds && last_.role == change::Role::end) out_.release({last_begin_});
}

// The descriptor only tells the engine that this is no pause.
Watch ScriptedStream::watch() const {
  return {.fd = 0, .deadline = has_more() ? next_event_ : never};
}

void ScriptedStream::confirm(const source::Status& status) {
  const Lsn safe = std::max(server_.slot, store_.point.value_or(ResumePoint{}).position());
  if (status.durable > safe) {
    throw std::logic_error{fmt::format("{} was confirmed, but only {} is durable",
                                       status.durable.text(), safe.text())};
  }
  if (status.durable > server_.slot) server_.slot_moved_at = timeline_.now;
  server_.slot = std::max(server_.slot, status.durable);
  server_.statuses.push_back(timeline_.now);
  owes_keepalive_ = owes_keepalive_ || status.reply_requested;
}

ScriptedRows::ScriptedRows(std::string name, int rows, StateStore& store, const Timeline& timeline,
                           RecordWriter& out)
    : name_(std::move(name)), rows_(rows), store_(store), timeline_(timeline), out_(out) {
  if (store.states().contains(name_)) marked_ = std::stoi(store.states().at(name_));
}

source::Start ScriptedRows::open() {
  written_ = marked_;
  return {};
}

std::optional<source::Event> ScriptedRows::next() {
  if (mark_is_due()) return source::Mark{};
  if (written_ == rows_) return source::End{};
  if (timeline_.now < next_row_) return std::nullopt;
  return source::Rows{1};
}

void ScriptedRows::accept() {
  if (mark_is_due()) {
    marked_ = written_;
    store_.set_state(name_, std::to_string(marked_));
    return;
  }
  out_.write({fmt::format("{} {}", name_, ++written_)});
  next_row_ = timeline_.now + std::chrono::milliseconds{7};
}

}  // namespace walcat::test
