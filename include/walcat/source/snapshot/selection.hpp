#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "walcat/catalog/fingerprint.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/change/table.hpp"
#include "walcat/plugin/plugin.hpp"

// Which tables and columns a copy has, by the catalog's last look.
namespace walcat::source::snapshot {

/// What the stream that follows will have. The snapshot must have the same.
struct Scope {
  plugin::Traits plugin;
  std::vector<std::string> publications;
  change::FilterSettings filter;
  /// The format's own condition on a table's schema and name; may be null.
  std::function<bool(const std::string&, const std::string&)> wants;
  /// A statement for the settings that shape the values; may be empty.
  std::string settings;
  /// Copy the rows that policies let the role see, instead of refusing a table with row security.
  bool row_security = false;
  int server_version = 0;

  /// The statements that set up a transaction for reading the tables.
  std::string set_up(std::chrono::milliseconds lock_timeout) const;
  bool format_wants(const change::QualifiedName& table) const {
    return !wants || wants(table.schema, table.name);
  }
};

/// Nothing unless the stream sends rows under this table's name. The filter is not consulted.
std::optional<catalog::Source> published_source(catalog::Oid table, const catalog::Catalog& catalog,
                                                const Scope& scope);
/// Like `published_source`, but also nothing if the filter does not want the table.
std::optional<catalog::Source> source_for(catalog::Oid table, const catalog::Catalog& catalog,
                                          const Scope& scope);

/// The table as the plugin would describe it. The catalog must have its types.
change::Table describe(const catalog::Source& source, const catalog::Catalog& catalog,
                       const Scope& scope);

/// Describes a table that the user may expect in a copy, but that the stream could not keep up to
/// date. The text can follow "leaves out" in a warning. It is empty for any other table.
std::string omission_of(const catalog::Relation& table, const catalog::Catalog& catalog,
                        const Scope& scope);

}  // namespace walcat::source::snapshot
