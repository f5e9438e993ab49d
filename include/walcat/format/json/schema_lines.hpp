#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "walcat/change/change.hpp"
#include "walcat/change/context.hpp"
#include "walcat/format/plans.hpp"

namespace walcat::format::json {

/// Makes the lines of --schema-changes. For each table name, the columns of its last such line are
/// stored with the resume point.
class SchemaLines {
 public:
  explicit SchemaLines(const change::Context& context) : context_(context) {}

  /// `lsn` is the commit's LSN, as JSON. Forgets the lines of a transaction that did not commit.
  void begin(const change::Transaction& transaction, std::string lsn);
  /// The line that has to come before the table's next change, if any does.
  std::optional<std::string> line_for(const change::Table& table);
  void commit();

 private:
  struct Described {
    std::string name;  ///< The members "schema" and "table", each after a comma.
    std::string columns;
    /// The stored form: the columns without their default and generation expressions, which may
    /// hold secrets, followed by a CRC of the expressions.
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
  /// Dropped tables are looked for once there are this many states.
  std::size_t next_search_ = first_search;
};

}  // namespace walcat::format::json
