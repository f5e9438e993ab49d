#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "walcat/base/resume_point.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/change/change.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/replication/slot_settings.hpp"
#include "walcat/pg/replication/system.hpp"
#include "walcat/plugin/plugin.hpp"
#include "walcat/source/snapshot/reader.hpp"
#include "walcat/source/source.hpp"

namespace walcat::source::snapshot {

/// Creates a slot together with a snapshot, and gives the snapshot's rows to a listener as the
/// inserts of one transaction. The slot is temporary, and is copied to its real name only when the
/// rows are delivered, so an interrupted snapshot leaves nothing on the server.
class SnapshotSource final : public Source {
 public:
  struct Settings {
    std::string slot;
    pg::SlotSettings new_slot;
    /// What the sink has stored, if `exactly_once`.
    std::optional<ResumePoint> stored;
    bool exactly_once = false;
    /// As in sink::Traits.
    bool atomic_commits = false;
    /// For messages.
    std::string destination;
  };

  struct Delivery {
    change::Listener* listener = nullptr;
    /// Send the rows as several transactions, for an output that is of no use before a commit.
    bool splits = false;
    /// Whether the stream's transactions have a commit LSN, which the snapshot then needs too.
    bool has_commit_lsn = true;
  };

  /// Looks the slot up.
  SnapshotSource(Settings settings, pg::Connector& connector,
                 pg::ReplicationConnection& replication);

  /// False if the slot is there already.
  bool is_due() const { return found_.is_absent() || is_left_over(); }
  /// Throws unless the run can go on from the slot that is there.
  void accept_existing_slot();

  /// Throws if no snapshot can be taken. It changes nothing.
  void require_possible(bool destination_has_content) const;
  /// Creates the temporary slot, and imports its snapshot. The tracker's catalog is cleared, and
  /// then read as of that snapshot.
  void begin(const Scope& scope, change::Annotator& annotator, catalog::Tracker& tracker,
             const Delivery& delivery);

  // After `begin`.

  const std::vector<Part>& parts() const { return reader_->parts(); }
  /// Where the stream begins.
  Lsn position() const { return position_; }
  /// The resume point while the rows are written. Its position is 0/0.
  ResumePoint provisional_point() const;

  Start open() override;
  std::optional<Event> next() override;
  void accept() override { step_ = perform(); }
  Watch watch() const override { return reader_->watch(); }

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

  /// Whether the last run died after it had named the slot, and before its atomic commit.
  bool is_left_over() const;
  void require_free_slots() const;
  void take_snapshot(const Scope& scope);
  void choose_tables(const Scope& scope, change::Annotator& annotator, catalog::Tracker& tracker);
  Step perform();
  /// Ends the snapshot, and copies the temporary slot to a permanent one with the real name.
  void name_slot();
  void enable_failover();

  Settings settings_;
  pg::Connector& connector_;
  pg::ReplicationConnection& replication_;
  pg::SlotLookup found_;
  std::string temporary_slot_;
  Lsn position_;
  change::Time time_;  ///< By the server's clock.
  /// Creating a slot has left the replication connection set to spill each change to disk, which
  /// `allow_stray_aborts` has to undo.
  bool is_protected_ = false;
  std::unique_ptr<pg::Connection> connection_;
  std::unique_ptr<Reader> reader_;

  Delivery delivery_;
  bool opened_ = false;
  Step step_ = Step::begin;
  std::optional<change::Change> row_;
  std::uint64_t rows_ = 0;
};

}  // namespace walcat::source::snapshot
