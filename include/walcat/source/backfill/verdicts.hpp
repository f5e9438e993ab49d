#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "walcat/source/backfill/context.hpp"
#include "walcat/source/backfill/inspection.hpp"
#include "walcat/source/backfill/line_writer.hpp"

namespace walcat::source::backfill {

/// Adds all that the stream has shown, apart from the sightings that a look has to explain.
void add_stream_evidence(const TableState& state, Case& one);

/// Decides from a review which tables are due or stale, and says so.
class Verdicts {
 public:
  /// Warns again of the tables that are still stale.
  Verdicts(Context& context, LineWriter& writer);

  /// False if the case has to be inspected again, and then nothing has changed.
  bool apply(Case& one, const Inspection& review);
  /// Makes the tables of the requests due, and returns them.
  std::set<Name> apply_reloads();
  void forget_finished_writers(const catalog::Visibility& visibility);

  /// A table's schema has another name than before.
  bool has_seen_new_schema() const { return has_seen_new_schema_; }

 private:
  /// Nothing if another inspection could still clear the table.
  std::optional<std::string> judge(Case& one, const Inspection& review);
  void adopt(const Case& one, const Inspection& review, bool is_proved);
  void plan(const Case& one);
  void note_gone(const Name& name, catalog::Oid oid, bool is_replaced);
  void note_stale(const Name& name, const std::string& why);
  void announce_stale(const Name& name, const std::string& why, std::string_view hint);
  void start_over(const Name& name, const std::string& why);

  Context& context_;
  LineWriter& writer_;
  bool has_seen_new_schema_ = false;
  /// The tables that have `open_writers`.
  std::set<Name> with_writers_;
};

}  // namespace walcat::source::backfill
