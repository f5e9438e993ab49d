#include "walcat/format/debezium/transaction_metadata.hpp"

#include <iterator>
#include <utility>

#include <fmt/core.h>

#include "walcat/format/debezium/text.hpp"

namespace walcat::format::debezium {

auto TransactionMetadata::begin(Lsn lsn) -> std::optional<Boundary> {
  if (std::exchange(has_begun_, true)) return std::nullopt;
  return boundary("BEGIN", lsn, "null", "null");
}

void TransactionMetadata::append_place(std::string& out, const std::string& collection, Lsn lsn) {
  fmt::format_to(std::back_inserter(out),
                 R"({{"id":{},"total_order":{},"data_collection_order":{}}})", id(lsn), ++total_,
                 ++by_collection_[collection]);
}

auto TransactionMetadata::end(Lsn end) const -> std::optional<Boundary> {
  if (!has_begun_) return std::nullopt;
  std::string list;
  for (const auto& [collection, count] : by_collection_) {
    list += fmt::format(R"({}{{"data_collection":{},"event_count":{}}})", list.empty() ? "" : ",",
                        quoted_text(collection), count);
  }
  return boundary("END", end, std::to_string(total_), '[' + list + ']');
}

std::string TransactionMetadata::id(Lsn lsn) const {
  return fmt::format(R"("{}:{}")", xid_, lsn.value());
}

auto TransactionMetadata::boundary(std::string_view status, Lsn lsn, std::string_view total,
                                   std::string_view collections) const -> Boundary {
  return {
      fmt::format(R"({{"id":{}}})", id(lsn)),
      fmt::format(R"({{"status":"{}","id":{},"event_count":{},"data_collections":{},"ts_ms":{}}})",
                  status, id(lsn), total, collections, milliseconds_)};
}

}  // namespace walcat::format::debezium
