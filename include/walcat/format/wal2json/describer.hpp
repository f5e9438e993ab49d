#pragma once

#include <string>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/change/change.hpp"
#include "walcat/change/context.hpp"
#include "walcat/format/json_text.hpp"
#include "walcat/format/plans.hpp"
#include "walcat/plugin/wal2json/options.hpp"

namespace walcat::format::wal2json {

using Options = plugin::wal2json::Settings;

// What wal2json prints about a column, a table and a transaction. Each text is ready as JSON.

struct ColumnText {
  std::string name;
  std::string type;
  std::string type_oid;
  /// The column's object in format 2, up to its value.
  std::string opening;
  std::string position;
  std::string optional;
  std::string default_value;
  value::Type::Kind kind = value::Type::Kind::text;
  bool in_primary_key = false;
};

struct TableText {
  bool wanted = true;
  std::string schema;
  std::string name;
  std::vector<ColumnText> columns;  ///< In the table's order; empty unless `wanted`.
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
class Describer {
 public:
  /// With an `encoding`, all text is written in that encoding and not in UTF-8.
  Describer(const Options& options, std::optional<Encoding> encoding,
            const change::Context& context)
      : options_(options), encoding_(std::move(encoding)), context_(context) {}

  /// Whether the options let the change or message through. Throws `refused` for a change whose row
  /// the output could not identify.
  bool wants(const change::Change& change, const TransactionText& transaction);
  bool wants(const change::Message& message) const;

  /// The result is valid until the next call.
  const TableText& of(const change::Table& table);
  TransactionText of(const change::Transaction& transaction);

  void append_value(std::string& out, const change::Cell& cell, const ColumnText& column,
                    LongValues* long_values) const;

 private:
  TableText describe(const change::Table& table) const;
  ColumnText describe(const change::Column& column) const;
  std::string timestamp(change::Time time) const;

  const Options& options_;
  std::optional<Encoding> encoding_;
  change::Context context_;
  Plans<TableText> tables_;
};

}  // namespace walcat::format::wal2json
