#pragma once

#include <string>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/change/context.hpp"
#include "walcat/format/long_values.hpp"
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
  change::Type::Kind kind = change::Type::Kind::text;
  bool in_primary_key = false;
};

struct TableText {
  bool wanted = true;
  std::vector<ColumnText> columns;  ///< As in the table, if it is wanted.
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
  Describer(const Options& options, const change::Context& context)
      : options_(options), context_(context) {}

  /// Whether the options let the change or message through.
  bool wants(const change::Change& change, const TransactionText& transaction);
  bool wants(const change::Message& message) const;

  /// It lasts as long as the table's annotation.
  const TableText& of(change::Table& table);
  TransactionText of(const change::Transaction& transaction);

 private:
  ColumnText describe(const change::Column& column, const change::CatalogColumn* in_catalog,
                      bool key_is_deferrable) const;
  change::TypeName type_name(const change::Column& column) const;
  std::string timestamp(change::Time time) const;

  const Options& options_;
  change::Context context_;
};

void append_cell_value(std::string& out, const change::Cell& cell, const ColumnText& column,
                       const Options& options, LongValues* long_values);
/// The plugin takes a message's content for a C string.
std::string_view content_of(const change::Message& message);

}  // namespace walcat::format::wal2json
