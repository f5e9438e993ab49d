#pragma once

#include <cstdint>
#include <span>

#include "walcat/change/change.hpp"
#include "walcat/change/context.hpp"
#include "walcat/change/ddl_watch.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/change/placement.hpp"
#include "walcat/change/table_filter.hpp"

namespace walcat::change {

/// What a format wants to know of a table besides what the stream says.
struct TableNeeds {
  bool keys = false;
  bool primary_keys = false;
  bool unique_keys = false;
  /// The columns' numbers, with which to look them up in the schema cache.
  bool column_numbers = false;
  bool type_names = false;
  bool structures = false;
  bool defaults = false;
  /// As in CatalogNeeds.
  bool standard_styles = false;
  bool origins = false;
};

/// Works out for each table what the filter makes of it and what its key is, as of each change. The
/// calls that may need the catalog can throw NotReady, and then have had no effect.
class Annotator {
 public:
  Annotator(const FilterSettings& filter, const TableNeeds& needs, const Context& context);

  bool wants(Op op) const { return filter_.ops.has(op); }
  /// Fills the schema cache if a filter will need it, so that it knows the tables before DDL does
  /// away with them.
  void prepare();

  /// `xid` is 0 for a snapshot.
  void begin(Xid xid);
  /// Takes in what has been read from the catalog. It comes first for each message.
  void poll() {
    context_.schema.poll();
    if (generation_ != context_.schema.generation()) next_round();
    ddl_watch_.look_back();
  }
  /// For a raw filter: whether the table's columns have to be up to date for `annotate`.
  bool needs_columns(const Table& table) const {
    return filter_.names_anything() && (is_due(table) || table.columns.empty());
  }
  /// The table's annotation, made or renewed if need be for a change at `lsn`.
  const Annotation& annotate(Table& table, Lsn lsn) {
    return table.annotation && !is_due(table) ? *table.annotation : check(table, lsn);
  }

  void commit(Lsn end, bool is_empty);

  /// Those of the tables that the catalog no longer has.
  DroppedTables find_dropped(std::span<const DescribedTable> tables, Lsn lsn);

 private:
  bool is_due(const Table& table) const {
    return !table.annotation || table.annotation->basis.round != round_;
  }
  void next_round();
  bool needs_catalog(const Table& table) const;
  const Annotation& check(Table& table, Lsn lsn);
  Annotation make(Table& table, const Moment& moment, bool uses_catalog);
  Placement place(Table& table, const Moment& moment);
  void learn_names(const Table& table, const Placement& placement, const Moment& moment);
  Annotation::Recency recency_for(const Table& table, const Placement& placement) const;
  /// Whether a later run would filter the table or find its key better for knowing its history.
  bool is_worth_keeping(const TableHistory& table) const;
  void store_histories();

  const FilterSettings& filter_;
  TableNeeds needs_;
  Context context_;
  PlacementFinder placements_;
  TableFilter table_filter_;
  DdlWatch ddl_watch_;

  Xid xid_ = 0;
  /// Counts transactions and changes of the cache. An annotation is checked once a round.
  std::uint64_t round_ = 1;
  std::uint64_t generation_ = 0;
};

}  // namespace walcat::change
