#pragma once

#include "walcat/base/encoding.hpp"
#include "walcat/change/catalog.hpp"
#include "walcat/change/filter.hpp"

namespace walcat::change {

/// Works out for each table what the filter makes of it and what its key is, asking the catalog
/// only where the stream cannot tell.
class Annotator {
 public:
  Annotator(const FilterSettings& filter, bool finds_keys, Catalog& catalog,
            const Encoding& encoding)
      : filter_(filter), finds_keys_(finds_keys), catalog_(catalog), encoding_(encoding) {}

  bool wants(Op op) const { return filter_.ops.has(op); }

  /// The table's annotation, made or renewed if need be for a change at `lsn`.
  const Annotation& annotate(Table& table, Lsn lsn) {
    return table.annotation && !is_stale(table, *table.annotation, lsn) ? *table.annotation
                                                                        : renew(table);
  }

  /// A transaction came without any change, as DDL does.
  void note_empty_transaction() { last_ddl_ = Clock::now(); }

 private:
  bool is_stale(const Table& table, const Annotation& annotation, Lsn lsn) const;
  const Annotation& renew(Table& table);
  /// Whether the table has a key.
  bool mark_key(Table& table, Annotation& annotation);

  const FilterSettings& filter_;
  bool finds_keys_;
  Catalog& catalog_;
  const Encoding& encoding_;
  Instant last_ddl_;
};

}  // namespace walcat::change
