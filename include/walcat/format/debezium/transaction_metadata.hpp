#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "walcat/change/change.hpp"

namespace walcat::format::debezium {

/// Counts a transaction's records, for provide.transaction.metadata.
class TransactionMetadata {
 public:
  /// The payloads of a record that begins or ends the transaction.
  struct Boundary {
    std::string key;
    std::string value;
  };

  TransactionMetadata(change::Xid xid, std::int64_t milliseconds)
      : xid_(xid), milliseconds_(milliseconds) {}

  /// Nothing after the first call, which has to come with the first change.
  std::optional<Boundary> begin(Lsn lsn);
  /// Counts a record, and appends the value of its member "transaction".
  void append_place(std::string& out, const std::string& collection, Lsn lsn);
  /// Nothing if it has not begun.
  std::optional<Boundary> end(Lsn end) const;

 private:
  std::string id(Lsn lsn) const;
  Boundary boundary(std::string_view status, Lsn lsn, std::string_view total,
                    std::string_view collections) const;

  change::Xid xid_;
  std::int64_t milliseconds_;
  bool has_begun_ = false;
  std::uint64_t total_ = 0;
  std::map<std::string, std::uint64_t> by_collection_;
};

}  // namespace walcat::format::debezium
