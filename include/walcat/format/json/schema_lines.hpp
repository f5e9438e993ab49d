#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "walcat/change/change.hpp"
#include "walcat/change/context.hpp"
#include "walcat/format/plans.hpp"

namespace walcat::format::json {

/// Makes the lines of --schema-changes. The last columns that were written for each name of a table
/// are kept with the resume point.
class SchemaLines {
 public:
  explicit SchemaLines(const change::Context& context) : context_(context) {}

  /// `lsn` is the transaction's, as JSON. A transaction that did not end is forgotten.
  void begin(const change::Transaction& transaction, std::string lsn);
  /// The line that has to come before the table's next change, if any does.
  std::optional<std::string> line_for(const change::Table& table);
  void commit();

 private:
  struct Described {
    std::string name;  ///< The members "schema" and "table", each after a comma.
    std::string columns;
    /// The columns without their expressions, which may hold secrets, and a CRC of those.
    std::string state;
    std::uint64_t checked_in = 0;
  };

  Described describe(const change::Table& table) const;
  void forget_dropped_tables(change::Xid xid);

  static constexpr std::size_t first_search = 2000;

  change::Context context_;
  Plans<Described> described_;
  std::uint64_t transactions_ = 0;

  std::string lsn_;
  SourceStates uncommitted_;
  /// How many states it takes to look for dropped tables.
  std::size_t next_search_ = first_search;
};

}  // namespace walcat::format::json
