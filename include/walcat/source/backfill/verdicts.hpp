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
  /// If `holds_copies`, the stream must have brought all transactions that the snapshot shows.
  void forget_finished_writers(const catalog::Visibility& visibility);

  /// Under Settings::keeps_old_catalog, a table with `open_writers` is copied only after they have
  /// ended, and beside a new walsender, which starts after their commits.
  bool holds_copies() const {
    return context_.settings.keeps_old_catalog() &&
           (!with_writers_.empty() || needs_new_walsender_);
  }
  bool needs_new_walsender() const { return needs_new_walsender_; }

  /// Whether some table has turned up under another schema name.
  bool has_seen_new_schema() const { return has_seen_new_schema_; }

 private:
  /// Returns why the copy is stale, or "" if it is not. Nothing if another inspection is needed.
  std::optional<std::string> judge(Case& one, const Inspection& review);
  void describe(const Case& one, const snapshot::Part& part);
  void adopt(const Case& one, const Inspection& review, bool is_proved);
  void await_writers(const Case& one, const Inspection& review);
  void plan(const Case& one);
  void note_gone(const Name& name, catalog::Oid oid, bool is_replaced);
  void note_stale(const Name& name, const std::string& why);
  void announce_stale(const Name& name, const std::string& why, std::string_view hint);
  void start_over(const Name& name, const std::string& why);

  Context& context_;
  LineWriter& writer_;
  bool has_seen_new_schema_ = false;
  bool needs_new_walsender_ = false;
  /// How many reviews have found that a held copy has to wait.
  int delays_ = 0;
  /// The tables that have `open_writers`.
  std::set<Name> with_writers_;
};

}  // namespace walcat::source::backfill
