#pragma once

#include <string>

#include "support/fixture.hpp"
#include "support/warehouse.hpp"

namespace walcat::test {

/// A source with the table t and the publication "everything", and a warehouse that is not there
/// yet.
class WarehouseTest : public ServerTest {
 protected:
  explicit WarehouseTest(Warehouse::Kind kind) : warehouse(kind) {
    db.sql("CREATE PUBLICATION everything FOR ALL TABLES");
  }

  Words feed(const Words& extra = {}) const {
    return walcat({"--publication=everything", "--to=" + address}) + extra;
  }
  Outcome drain(const Words& extra = {}) const { return run(feed({"--drain"}) + extra); }
  Outcome verify(const Words& extra = {}) const { return run(feed({"--verify"}) + extra); }

  /// Drains, and expects --verify to agree. Returns how many tables were copied.
  std::size_t catch_up(const Words& extra = {}) const {
    const Outcome outcome = drain(Words{"--verbose"} + extra);
    EXPECT_THAT(outcome, exits(0));
    EXPECT_THAT(verify(extra), exits(0)) << outcome.err;
    return count(outcome.err, "copying table");
  }

  /// Expects a query with one column of text to give the same rows on both sides.
  void expect_same(const std::string& query) {
    const auto in_source = db.session().column(query);
    EXPECT_FALSE(in_source.empty());
    EXPECT_EQ(difference(warehouse(query), fmt::to_string(fmt::join(in_source, "\n"))), "");
  }

  /// "id INTEGER, v VARCHAR".
  std::string columns_of(const std::string& table) const {
    return warehouse(fmt::format(
        "SELECT string_agg(column_name || ' ' || column_type, ', ') FROM (DESCRIBE {})", table));
  }

  Warehouse warehouse;
  std::string address = warehouse.address();
};

/// For what a file and a lake have in common.
class InBothWarehouses : public WarehouseTest,
                         public ::testing::WithParamInterface<Warehouse::Kind> {
 protected:
  InBothWarehouses() : WarehouseTest(GetParam()) {}
};

inline auto both_warehouses() {
  return ::testing::Values(Warehouse::Kind::file, Warehouse::Kind::lake);
}

}  // namespace walcat::test
