#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "walcat/base/resume_point.hpp"
#include "walcat/catalog/catalog.hpp"
#include "walcat/change/lineage.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

using TableList = std::vector<const catalog::Relation*>;

/// Why publishing a table would make UPDATE and DELETE fail on it.
enum class IdentityDefect : std::uint8_t { none, missing, deferrable, generated };
using Defects = std::map<IdentityDefect, TableList>;

/// One read of the catalog, together with a filter, for the checks of a set-up.
class Survey {
 public:
  /// The connection must be in the server's encoding, and the filter must outlive the survey.
  /// `states` may have the tables' earlier names.
  Survey(Connection& connection, const std::vector<std::string>& publications,
         const change::FilterSettings& filter, const SourceStates& states = {});

  /// Uses a catalog that has been read already. The catalog and the filter must outlive the survey.
  Survey(const catalog::Catalog& catalog, const change::FilterSettings& filter, Encoding encoding);

  const catalog::Catalog& catalog() const { return catalog_; }
  const catalog::Publications& publications() const { return *catalog_.publications(); }
  const change::FilterSettings& filter() const { return filter_; }
  int server_version() const { return server_version_; }

  /// The tables that can be published, in the order of their names.
  const TableList& tables() const { return tables_; }

  change::Lineage lineage(const catalog::Relation& table) const { return {table, catalog_}; }
  bool is_wanted(const catalog::Relation& table) const {
    return !filter_.names_anything() || lineage(table).is_wanted(filter_);
  }
  std::vector<const catalog::Publication*> senders(const catalog::Relation& table) const {
    return senders_of(catalog_.ancestry(table), publications());
  }
  IdentityDefect defect(const catalog::Relation& table) const;
  /// The defects of the wanted tables that are not partitioned.
  Defects defects() const;

  /// The qualified name, quoted as in SQL, but in UTF-8.
  std::string name(const catalog::Relation& table) const { return encoding_.to_utf8(table.in_sql); }
  /// Lists the tables as `name_some` does, sorted by name and without repeats.
  std::string names(TableList tables) const;

 private:
  void list_tables();

  std::unique_ptr<catalog::Catalog> own_catalog_;
  const catalog::Catalog& catalog_;
  const change::FilterSettings& filter_;
  Encoding encoding_;
  int server_version_ = 0;
  TableList tables_;
};

/// "a, b, c and 7 more"
std::string name_some(std::span<const std::string> names);

}  // namespace walcat::pg
