#include "walcat/stream/snapshot_copy.hpp"

#include "walcat/base/timeouts.hpp"
#include "walcat/report/log.hpp"

namespace walcat::stream {
namespace {

constexpr std::uint64_t rows_a_turn = 1000;

}  // namespace

void SnapshotCopy::write_rows(const Route& route, Lsn position) {
  // A commit record can start at the very position, and rows must sort before its changes.
  const Lsn just_before{position.value() - 1};
  const change::Transaction transaction{
      .commit_lsn = route.plugin == "test_decoding" ? Lsn{} : just_before,
      .time = reader_.time(),
      .is_snapshot = true,
      .end_lsn = position};
  delivery_.meter().begin_snapshot(reader_.estimated_rows());
  selector_.begin(transaction);
  for (std::uint64_t rows = 0; !reader_.done();) {
    if (!has_room()) {
      tend_and_wait({});
    } else if (auto row = reader_.next()) {
      row->lsn = just_before;
      selector_.change(*row);
      delivery_.relay().count_change();
      if (++rows % rows_a_turn != 0) continue;
      // Each transaction numbers its rows from 1, and labels must not repeat.
      if (route.indivisible && !route.labelled) {
        selector_.commit(position);
        while (!has_room()) tend_and_wait({});
        selector_.begin(transaction);
      }
      tend_and_wait({.deadline = Instant{}});
    } else if (!reader_.done()) {
      tend_and_wait(reader_.watch());
    }
  }
  while (!has_room()) tend_and_wait({});
}

void SnapshotCopy::write_end(Lsn position) {
  selector_.commit(position);
  while (delivery_.relay().backed_up()) tend_and_wait({});
  while (settings_.has_final_marks() && (delivery_.tend().undelivered || !has_room()))
    tend_and_wait({});
}

void SnapshotCopy::mark(Lsn position) {
  delivery_.sink().mark(position);
  delivery_.sync();
  while (delivery_.tend().durable != position || delivery_.state().syncing) tend_and_wait({});
}

void SnapshotCopy::tend_and_wait(const Watch& other) {
  const bool had_room = has_room();
  const bool was_syncing = delivery_.state().syncing;
  const bool was_undelivered = delivery_.state().undelivered;
  const sink::State& state = delivery_.tend();
  if (const auto failure = state.failure) {
    if (!advise(*failure).retry || !settings_.loop) throw Error{*failure};
    report::log_error(*failure);
    delivery_.idle_until(Clock::now() + timeouts::scaled(timeouts::retry));
    delivery_.sink().retry();
    delivery_.sink().sync();
  } else if (has_room() == had_room && state.syncing == was_syncing &&
             state.undelivered == was_undelivered) {
    waiter_.wait(other, delivery_.watch());
  } else {
    waiter_.wait({.deadline = Instant{}});  // Only to hear of signals.
  }
  if (waiter_.stop_requested()) throw Error{ErrorKind::interrupted, "interrupted"};
}

bool SnapshotCopy::has_room() { return !delivery_.sink().full() && !delivery_.relay().backed_up(); }

}  // namespace walcat::stream
