#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/change/table.hpp"
#include "walcat/plugin/table_cache.hpp"
#include "walcat/plugin/test_decoding/syntax.hpp"

namespace walcat::plugin::test_decoding {

/// Reads rows, and describes each table by the columns that its last rows named.
class RowReader {
 public:
  struct Field {
    std::string_view heading;  ///< "name[type]:"
    std::size_t column = 0;
    std::string_view value;  ///< As it is spelled.
  };

  struct Row {
    bool is_present = false;
    std::vector<Field> fields;
  };

  struct KnownTable {
    change::Described described;
    std::vector<std::string> headings;

    const change::Table& table() const { return *described.table; }
  };

  explicit RowReader(Encoding encoding) : encoding_(std::move(encoding)) {}

  /// May drop cached tables, and so invalidates all references to them.
  void trim() { tables_.trim(); }
  KnownTable& find(std::string_view spelling);

  /// Reads the rest of an insert, an update or a delete. New columns replace `known.described`.
  void read(Scanner& scanner, change::Op op, KnownTable& known);
  const Row& old_row() const { return old_row_; }
  const Row& new_row() const { return new_row_; }

 private:
  Encoding encoding_;
  TableCache<std::string, KnownTable, std::string_view> tables_;
  Row old_row_;
  Row new_row_;
};

}  // namespace walcat::plugin::test_decoding
