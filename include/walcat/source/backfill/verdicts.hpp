#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "walcat/source/backfill/context.hpp"
#include "walcat/source/backfill/inspection.hpp"
#include "walcat/source/backfill/line_writer.hpp"

namespace walcat::source::backfill {

/// Adds the stream's evidence to the case, except for `sightings`, which depend on the look.
void add_stream_evidence(const TableState& state, Case& one);

/// Decides from a review which tables need a copy or are stale, and writes the notices for that.
class Verdicts {
 public:
  /// Warns again of the tables that are still stale.
  Verdicts(Context& context, LineWriter& writer);

  /// Returns false, having changed nothing, if the case has to be inspected again.
  bool apply(Case& one, const Inspection& review);
  /// Makes a copy due for each table that a --reload request matches, and returns those tables.
  std::set<Name> apply_reloads();
  void forget_finished_writers(const catalog::Visibility& visibility);

  /// Whether some table has turned up under another schema name.
  bool has_seen_new_schema() const { return has_seen_new_schema_; }

 private:
  /// Returns why the copy is stale, or "" if it is not. Nothing if another inspection is needed.
  std::optional<std::string> judge(Case& one, const Inspection& review);
  void describe(const Case& one);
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
