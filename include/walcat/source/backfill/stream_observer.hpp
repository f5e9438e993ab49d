#pragma once

#include <map>
#include <unordered_map>

#include "walcat/change/observer.hpp"
#include "walcat/source/backfill/catalog_scanner.hpp"
#include "walcat/source/backfill/chunk_copier.hpp"
#include "walcat/source/backfill/whole_copier.hpp"

namespace walcat::source::backfill {

/// Tells the parts of a backfill what the stream means for them.
class StreamObserver final : public change::Observer {
 public:
  StreamObserver(Context& context, CatalogScanner& scanner, ChunkCopier& chunks, WholeCopier& whole)
      : context_(context), scanner_(scanner), chunks_(chunks), whole_(whole) {}

  void begin(const change::Transaction& transaction) override;
  void change(const change::Change& change, const change::Transaction& transaction) override;
  /// True if the message is a request for the backfill.
  bool intercept(const change::Message& message);
  void commit() override { context_.states.store(); }

 private:
  /// A description that has been compared with its fingerprint and its plan.
  struct Checked {
    std::uint64_t serial = 0;
    Name name;
    change::Xid last_writer = 0;
    /// By the column's index.
    std::map<std::size_t, Fingerprint::Column> enums;
  };

  const Checked& check(const change::Table& table, change::Xid xid);
  void check_labels(const Checked& checked, const change::Row& row, change::Xid xid);
  void compare_with_fingerprint(Checked& checked, const change::Table& table, change::Xid xid);
  void compare_with_plan(const Name& name, const change::Table& table);
  void note_partition(const Name& name, change::Oid partition, change::Xid xid);
  void note_missing_values(const Name& name, const change::Change& change, change::Xid xid);
  /// Null unless it is known, and partitioned.
  const Fingerprint* partitioned(const Name& name) const;
  void note_observation(const Name& name, Observation observation, change::Xid xid);

  Context& context_;
  CatalogScanner& scanner_;
  ChunkCopier& chunks_;
  WholeCopier& whole_;
  std::unordered_map<change::Oid, Checked> checked_;
  std::uint64_t checked_at_ = 0;
};

}  // namespace walcat::source::backfill
