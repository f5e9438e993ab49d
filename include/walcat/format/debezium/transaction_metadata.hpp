#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <fmt/core.h>

#include "walcat/change/change.hpp"
#include "walcat/format/debezium/text.hpp"

namespace walcat::format::debezium {

/// Counts a transaction's records, for provide.transaction.metadata.
struct TransactionMetadata {
  // The payloads of the records that begin and end the transaction.
  std::string key(Lsn lsn) const { return fmt::format(R"({{"id":{}}})", id(lsn)); }
  std::string begin(Lsn lsn) const {
    return fmt::format(
        R"({{"status":"BEGIN","id":{},"event_count":null,"data_collections":null,"ts_ms":{}}})",
        id(lsn), milliseconds);
  }
  std::string end(Lsn lsn) const {
    std::string list;
    for (const auto& [collection, count] : by_collection)
      list += fmt::format(R"(,{{"data_collection":{},"event_count":{}}})", quoted_text(collection),
                          count);
    enclose(list, 0, "[]");
    return fmt::format(
        R"({{"status":"END","id":{},"event_count":{},"data_collections":{},"ts_ms":{}}})", id(lsn),
        total, list, milliseconds);
  }

  /// Counts a record, and returns the value of its member "transaction".
  std::string place(const std::string& collection, Lsn lsn) {
    return fmt::format(R"({{"id":{},"total_order":{},"data_collection_order":{}}})", id(lsn),
                       ++total, ++by_collection[collection]);
  }
  std::string id(Lsn lsn) const { return fmt::format(R"("{}:{}")", xid, lsn.value()); }

  change::Xid xid = 0;
  std::int64_t milliseconds = 0;
  bool has_begun = false;
  std::uint64_t total = 0;
  std::map<std::string, std::uint64_t> by_collection;
};

}  // namespace walcat::format::debezium
