#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "walcat/change/change.hpp"
#include "walcat/change/context.hpp"
#include "walcat/change/keys.hpp"
#include "walcat/change/table_filter.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::change {

/// What a format wants to know of a table besides what the stream says.
struct TableNeeds {
  bool keys = false;
  bool primary_keys = false;
  /// `Table::relation` and `Column::in_catalog`.
  bool relation = false;
  bool type_names = false;
  bool structures = false;
  /// The definitions of user-defined types, as of each change.
  bool definitions = false;
  /// As in catalog::Needs.
  bool defaults = false;
  value::Styles styles = value::Styles::users;
  /// The catalog is to be read before the stream begins.
  bool first_look = false;
};

/// Works out, as of each change, whether the filter wants the table, which columns are hidden, and
/// what the key is. A call that needs the catalog can throw NotReady, and then has had no effect.
class Annotator {
 public:
  Annotator(const FilterSettings& filter, const TableNeeds& needs, const Context& context);

  bool wants(Op op) const { return filter_.ops.has(op); }

  /// Whether the filter or the format needs the catalog for every table, whatever its types.
  bool uses_catalog() const {
    return filter_.names_anything() || needs_.keys || needs_.primary_keys || needs_.relation;
  }

  /// Reads the catalog early if a filter or a key will need it, so that the tables are known before
  /// DDL drops or renames them.
  void prepare();

  /// Applies a finished read of the catalog. Call this first for each message.
  void poll() { context_.tracker.poll(); }

  /// `commit` is 0/0 if the plugin does not send the commit's LSN with the begin.
  void begin(Xid xid, Lsn commit);
  void commit();

  /// For a raw filter: whether the table's columns have to be up to date for `annotate`.
  bool needs_columns(const Described& described) const {
    return filter_.names_anything() && (is_due(described) || described.table->columns.empty());
  }

  /// Returns the table, annotated again if needed for a change at `lsn`. `partition` is null unless
  /// the stream has just described the partition that the change comes from.
  const Table& annotate(Described& described, Lsn lsn, const Table* partition = nullptr) {
    return is_due(described) ? check(described, lsn, partition) : *described.table;
  }

  /// Annotates a table that was described from the catalog's last look, to copy its existing rows.
  std::shared_ptr<const Table> annotate_today(Table table);

  /// Returns those of `tables` that the catalog no longer has.
  DroppedTables find_dropped(std::span<const Oid> tables);

  /// Brings the histories in the resume point up to date. `prepare` and `commit` do this too.
  void store_histories();

 private:
  bool is_due(const Described& described) const {
    return described.round != round_ || described.generation != context_.catalog().generation();
  }
  bool needs_catalog(const Table& table) const;
  const Table& check(Described& described, Lsn lsn, const Table* partition);
  void note_partition(const Table& root, const Table& partition);
  void renew(Described& described);
  /// Returns whether the table has composite values with a structure.
  bool complete(Table& table, const Lineage& lineage, KeyFinder::Knowledge knowledge);

  const FilterSettings& filter_;
  TableNeeds needs_;
  Context context_;
  TableFilter table_filter_;
  KeyFinder keys_;
  catalog::Moment moment_;
  /// Counts the transactions.
  std::uint64_t round_ = 1;
};

/// Loads the stored table histories into the catalog. Throws `refused` if one is damaged.
void restore_histories(const SourceStates& states, catalog::Catalog& catalog);
void remove_histories(StateStore& store);

}  // namespace walcat::change
