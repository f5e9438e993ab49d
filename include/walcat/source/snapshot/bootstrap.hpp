#pragma once

#include <memory>
#include <optional>
#include <string>

#include "walcat/base/resume_point.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/replication/slot_settings.hpp"
#include "walcat/pg/replication/system.hpp"
#include "walcat/plugin/plugin.hpp"
#include "walcat/source/snapshot/reader.hpp"

namespace walcat::source::snapshot {

struct BootstrapSettings {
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

/// Creates a slot together with a snapshot. The slot is temporary at first, and gets its name only
/// when the rows are delivered, so an interrupted snapshot leaves nothing on the server.
class Bootstrap {
 public:
  /// Looks the slot up.
  Bootstrap(BootstrapSettings settings, pg::Connector& connector,
            pg::ReplicationConnection& replication);

  /// False if the slot is there already.
  bool is_due() const { return found_.is_absent() || is_left_over(); }
  /// Throws unless the run can go on from the slot that is there.
  void accept_existing_slot();

  // The steps of a snapshot, in their order.

  /// Throws if no snapshot can be taken. It changes nothing.
  void require_possible(bool destination_has_content) const;
  /// Creates the temporary slot, and takes up its snapshot. That becomes all that the annotator's
  /// catalog knows.
  void begin(const Scope& scope, change::Annotator& annotator, catalog::Tracker& tracker);
  /// Throws if the temporary slot has gone with its connection.
  void require_temporary_slot();
  /// Ends the snapshot, and makes the slot last.
  void name_slot();

  // After `begin`.

  Reader& reader() { return *reader_; }
  /// By the server's clock.
  change::Time time() const { return time_; }
  /// Where the stream begins.
  Lsn position() const { return position_; }
  /// A commit record can start at the slot's very position, and the rows must sort before it.
  Lsn rows_lsn() const { return Lsn{position_.value() - 1}; }
  /// The resume point while the rows are written. Its position is 0/0.
  ResumePoint provisional_point() const;
  bool has_atomic_commits() const { return settings_.atomic_commits; }

 private:
  /// Whether the last run died after it had named the slot, and before its atomic commit.
  bool is_left_over() const;
  void require_free_slots() const;
  void take_snapshot(const Scope& scope);
  void choose_tables(const Scope& scope, change::Annotator& annotator, catalog::Tracker& tracker);
  void enable_failover();

  BootstrapSettings settings_;
  pg::Connector& connector_;
  pg::ReplicationConnection& replication_;
  pg::SlotLookup found_;
  std::string temporary_slot_;
  Lsn position_;
  change::Time time_;
  /// Some attempt has left the replication connection spilling each change to disk.
  bool is_protected_ = false;
  std::unique_ptr<pg::Connection> connection_;
  std::unique_ptr<Reader> reader_;
};

}  // namespace walcat::source::snapshot
