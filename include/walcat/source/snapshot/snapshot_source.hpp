#pragma once

#include <cstdint>
#include <optional>

#include "walcat/change/change.hpp"
#include "walcat/source/snapshot/bootstrap.hpp"
#include "walcat/source/source.hpp"

namespace walcat::source::snapshot {

/// Tells a listener of a snapshot's rows, as the inserts of one transaction, and has the slot named
/// when they are delivered.
class SnapshotSource final : public Source {
 public:
  struct Settings {
    /// Send the rows as several transactions, for an output that is of no use before a commit.
    bool splits = false;
    /// Whether the stream's transactions have one, which the snapshot's must then have too.
    bool has_commit_lsn = true;
  };

  /// The bootstrap must have begun before `open`.
  SnapshotSource(Bootstrap& bootstrap, change::Listener& listener, const Settings& settings);

  Start open() override;
  std::optional<Event> next() override;
  void accept() override;
  Watch watch() const override { return bootstrap_.reader().watch(); }

 private:
  enum class Step : std::uint8_t {
    begin,
    row,
    split,
    commit,
    await_delivery,
    mark,
    await_sync,
    end
  };

  Step perform();

  Bootstrap& bootstrap_;
  change::Listener& listener_;
  Settings settings_;
  bool opened_ = false;
  Step step_ = Step::begin;
  std::optional<change::Change> row_;
  std::uint64_t rows_ = 0;
};

}  // namespace walcat::source::snapshot
