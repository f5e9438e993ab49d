#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/change/catalog.hpp"
#include "walcat/plugin/wal2json/options.hpp"

namespace walcat::format::wal2json {

using Options = plugin::wal2json::Settings;

// What wal2json prints about a column, a table and a transaction. Each text is ready as JSON.

struct ColumnText {
  std::string name;
  std::string type;
  std::string type_oid;
  std::string position;
  std::string optional;
  std::string default_value;
  change::Type::Kind kind = change::Type::Kind::text;
  bool in_primary_key = false;
};

struct TableText {
  std::uint64_t version = 0;
  std::vector<ColumnText> columns;  ///< As in the table.
  bool has_primary_key = false;
};

struct TransactionText {
  bool wanted = true;
  bool is_snapshot = false;
  std::string xid = "null";
  std::string timestamp = "null";
  std::string origin = "null";
};

/// Finds what the plugin reads from the catalog or the session, and pgoutput does not send.
class Facts {
 public:
  Facts(const Options& options, change::Catalog& catalog, const Encoding& encoding)
      : options_(options), catalog_(catalog), encoding_(encoding) {}

  /// Whether the options let the change or message through. These do not ask the catalog.
  bool wants(const change::Change& change, const TransactionText& transaction);
  bool wants(const change::Message& message) const;

  const TableText& of(const change::Table& table);
  TransactionText of(const change::Transaction& transaction);

 private:
  ColumnText describe(const change::Column& column, const change::ColumnFacts* facts);
  change::TypeName type_name(const change::Column& column);
  std::string timestamp(change::Time time);

  const Options& options_;
  change::Catalog& catalog_;
  const Encoding& encoding_;

  std::unordered_map<change::Oid, std::pair<std::uint64_t, bool>> wanted_tables_;
  std::unordered_map<change::Oid, TableText> tables_;
  std::map<std::pair<change::Oid, std::int32_t>, change::TypeName> built_in_types_;
  std::map<std::string, std::uint32_t> origins_;
  std::optional<std::pair<change::Time, std::chrono::seconds>> utc_offset_;
};

void append_cell_value(std::string& out, const change::Cell& cell, const ColumnText& column,
                       const Options& options);
/// The plugin takes a message's content for a C string.
std::string_view content_of(const change::Message& message);

}  // namespace walcat::format::wal2json
