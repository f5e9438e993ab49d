#include "walcat/source/snapshot/snapshot_source.hpp"

#include <utility>

namespace walcat::source::snapshot {
namespace {

constexpr std::uint64_t rows_a_transaction = 1000;

}  // namespace

SnapshotSource::SnapshotSource(Bootstrap& bootstrap, change::Listener& listener,
                               const Settings& settings)
    : bootstrap_(bootstrap), listener_(listener), settings_(settings) {}

Start SnapshotSource::open() {
  // After a failure of the sink, the snapshot goes on where it was.
  if (std::exchange(opened_, true)) return {};
  std::uint64_t rows = 0;
  for (const Part& part : bootstrap_.reader().parts()) rows += part.estimated_rows;
  return SnapshotStart{bootstrap_.provisional_point(), rows};
}

std::optional<Event> SnapshotSource::next() {
  if (step_ == Step::row && !row_) {
    row_ = bootstrap_.reader().next();
    if (!row_ && !bootstrap_.reader().done()) return std::nullopt;
    if (!row_) step_ = Step::commit;
  }
  switch (step_) {
    case Step::row:
      return Rows{1};
    case Step::begin:
    case Step::split:
    case Step::commit:
      return Rows{0};
    case Step::await_delivery:
      return Await::delivered;
    case Step::mark:
      return Mark{bootstrap_.position()};
    case Step::await_sync:
      return Await::durable;
    case Step::end:
      break;
  }
  return End{};
}

void SnapshotSource::accept() { step_ = perform(); }

// Naming the slot and marking the rows cannot be one step, so the step that the next run can undo
// comes first. A file can give marked rows back, but an atomic commit cannot.
SnapshotSource::Step SnapshotSource::perform() {
  const Lsn position = bootstrap_.position();
  switch (step_) {
    case Step::begin:
      listener_.begin({.commit_lsn = settings_.has_commit_lsn ? bootstrap_.rows_lsn() : Lsn{},
                       .time = bootstrap_.time(),
                       .is_snapshot = true,
                       .end_lsn = position});
      return Step::row;
    case Step::row:
      if (row_) {
        row_->lsn = bootstrap_.rows_lsn();
        listener_.change(*row_);
        row_.reset();
      }
      return ++rows_ % rows_a_transaction == 0 && settings_.splits ? Step::split : Step::row;
    case Step::split:
      listener_.commit(position);
      return Step::begin;
    case Step::commit:
      bootstrap_.require_temporary_slot();
      listener_.commit(position);
      return bootstrap_.has_atomic_commits() ? Step::await_delivery : Step::mark;
    case Step::await_delivery:
      bootstrap_.name_slot();
      return Step::mark;
    case Step::mark:
      return Step::await_sync;
    case Step::await_sync:
      if (!bootstrap_.has_atomic_commits()) bootstrap_.name_slot();
      break;
    case Step::end:
      break;
  }
  return Step::end;
}

}  // namespace walcat::source::snapshot
