#pragma once

#include <map>
#include <string>
#include <vector>

#include "walcat/change/change.hpp"
#include "walcat/change/context.hpp"
#include "walcat/format/pretty/line.hpp"
#include "walcat/plugin/table_cache.hpp"

namespace walcat::format::pretty {

/// Tells how a table's columns differ from those of its previous change. For its first change they
/// are compared with the catalog as walcat first read it, if that was before the change.
class ColumnChanges {
 public:
  /// `hides_columns` says that a filter may hide some column of some table.
  ColumnChanges(const change::Context& context, bool hides_columns);
  ColumnChanges(const ColumnChanges&) = delete;
  ColumnChanges& operator=(const ColumnChanges&) = delete;
  ~ColumnChanges() { context_.catalog().set_listener(nullptr); }

  /// One field for each difference.
  std::vector<Field> before(const change::Change& change);

 private:
  /// A member that is not known is empty, or 0.
  struct Column {
    catalog::ColumnNumber number = 0;
    std::string name;
    std::string type;
    std::string type_with_modifier;
    bool is_hidden = false;
  };

  struct Known {
    std::uint64_t serial = 0;
    std::vector<Column> columns;
  };

  void note_table(catalog::Oid oid);
  std::vector<Column> columns_of(const change::Table& table) const;
  std::vector<Column> first_columns(const change::Change& change,
                                    const std::vector<Column>& now) const;
  static std::vector<Field> compare(std::vector<Column> earlier, const std::vector<Column>& now);

  change::Context context_;
  bool hides_columns_;
  /// The catalog itself keeps an old version only until the stream has passed the DDL.
  std::map<catalog::Oid, catalog::History::Version> first_versions_;
  plugin::TableCache<std::string, Known, std::string_view> known_;
};

}  // namespace walcat::format::pretty
