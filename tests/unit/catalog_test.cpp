// What the catalog can tell of a table at the stream's place.
#include <random>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "unit/catalog_world.hpp"
#include "walcat/catalog/column_match.hpp"
#include "walcat/change/lineage.hpp"

namespace walcat::test {
namespace {

using namespace catalog;
using ::testing::Contains;
using ::testing::ElementsAre;

/// "root" has the partition "part", until the transaction `detacher` detaches that.
struct Detached {
  explicit Detached(Xid detacher, bool is_seen_before = true) {
    Relation root = relation(1, "root", {"id", "secret"});
    root.kind = 'p';
    Relation part = relation(2, "part", {"id", "secret"});
    part.parent = 1;
    catalog.settle(detacher - 100);
    catalog.apply(update_at(100, detacher - 50,
                            is_seen_before ? std::vector{root, part} : std::vector{root}));
    part.parent = 0;
    part.written_by = detacher;
    for (Column& column : part.columns) alter(column, detacher);
    catalog.apply(update_at(200, detacher + 50, {part}));
  }

  /// What --table=root and --exclude-table=root make of a change of the partition.
  std::string verdicts(const Moment& moment) {
    catalog.move_to(moment);
    const History& history = *catalog.history(2);
    change::Lineage lineage{QualifiedName{"s", "part"}, catalog};
    lineage.add_table(history, *catalog.version_at_stream(history), /*is_sure=*/true);
    change::FilterSettings filter;
    filter.excluded_tables.add_list("root", 2);
    const auto word = [](const change::Lineage::Entry* entry) {
      if (entry == nullptr) return "no";
      return entry->is_sure ? "yes" : "perhaps";
    };
    return fmt::format("{} {}", word(lineage.selecting(filter.excluded_tables)),
                       word(lineage.excluding_table(filter)));
  }

  Catalog catalog;
};

TEST(Catalog, OrdersDdlByLooksAndCommitsAndNeverByIds) {
  for (const Xid ddl : {1000U, 5U, 0xFFFF'FFFDU}) {
    Detached table{ddl};
    EXPECT_EQ(table.verdicts({Lsn{90}, ddl - 60}), "yes yes");
    EXPECT_EQ(table.verdicts({Lsn{150}, ddl - 1}), "perhaps perhaps");
    EXPECT_EQ(table.verdicts({Lsn{160}, ddl + 9}), "perhaps perhaps");
    EXPECT_EQ(table.verdicts({Lsn{200}, ddl - 2}), "no yes");
    EXPECT_EQ(table.catalog.history(2)->versions.size(), 1U);

    Detached streamed{ddl};
    streamed.catalog.note_commit(ddl);
    EXPECT_EQ(streamed.verdicts({Lsn{160}, ddl - 1}), "no yes");
  }
}

TEST(Catalog, TakesATableWithAParentsColumnsAllRewrittenForItsFormerPartition) {
  Detached table{1000, /*is_seen_before=*/false};
  EXPECT_EQ(table.verdicts({Lsn{150}, 1001}), "perhaps perhaps");
  EXPECT_EQ(table.verdicts({Lsn{200}, 1050}), "no yes");

  table.catalog.apply(update_at(300, 1100, {relation(3, "alike", {"id", "secret"})}));
  EXPECT_TRUE(table.catalog.history(3)->aliases.empty());
}

TEST(Catalog, KeepsADroppedTableUntilTheStreamHasPassedThat) {
  Detached table{1000};
  Update update = update_at(300, 1100);
  update.dropped_tables = {2};
  table.catalog.apply(update);
  table.catalog.move_to({Lsn{250}, 1060});
  ASSERT_NE(table.catalog.history(2), nullptr);
  EXPECT_EQ(table.catalog.version_at_stream(*table.catalog.history(2)), nullptr);
  table.catalog.move_to({Lsn{300}});
  EXPECT_EQ(table.catalog.history(2), nullptr);
  EXPECT_THAT(table.catalog.histories(QualifiedName{"s", "part"}), ElementsAre());
}

TEST(History, OpensAsReleasesHaveStoredItAndAsItIsStoredNow) {
  const std::string released =
      R"({"columns":[[1,["b","a"],0,-1,false,false,false,0,0]],"columns_seen_at":200,"created_by":0,"gone_at":0,)"
      R"("has_column_list":false,"identity":100,"names":[["s","old"],["s","pé"]],"partitioned":false,)"
      R"("present_until":0,"schema_changed_by":0,"versions":)"
      R"([[["s","pé"],0,5,0,[],false,0,100,0,0],[["s","pé"],0,0,1000,[1],false,0,200,1000,990]]})";
  for (const std::string& stored :
       {released, encode(decode_history(7, released).value_or(History{}))}) {
    const History history = decode_history(7, stored).value_or(History{});
    ASSERT_EQ(history.versions.size(), 2U);
    EXPECT_EQ(history.versions[0].table->parent, 5U);
    EXPECT_EQ(history.versions[1].seen_at, Lsn{200});
    EXPECT_EQ(history.latest().name.name, "pé");
    EXPECT_THAT(history.latest().primary_key.columns, ElementsAre(1));
    EXPECT_THAT(history.names_of(1), ElementsAre("a", "b"));
    EXPECT_THAT(history.aliases, ElementsAre(Alias{{"s", "old"}}));
  }
  EXPECT_FALSE(decode_history(7, "{}"));
}

// The stream has a table's columns at some time, and the catalog after any DDL before and since.
TEST(ColumnMatch, NeverRulesOutTheRightColumn) {
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed)
  std::size_t columns = 0;
  std::size_t candidates = 0;
  for (int round = 0; round < 1000; ++round) {
    Relation table = relation(1, "t", {"a", "b", "c", "d", "e"});
    const auto run_ddl = [&] {
      for (auto left = random() % 4; left > 0; --left) {
        const std::string name(1, static_cast<char>('a' + (random() % 8)));
        Column& column = table.columns[random() % table.columns.size()];
        if (table.column(name) != nullptr || column.is_dropped) continue;
        if (const auto kind = random() % 3; kind == 0) {
          alter(column, 30).name = name;
        } else if (kind == 1) {
          alter(column, 30) = {.number = column.number, .is_dropped = true, .written_by = 30};
        } else {
          table.columns.push_back({.number = static_cast<ColumnNumber>(table.columns.size() + 1),
                                   .name = name,
                                   .written_by = 30});
        }
      }
    };
    run_ddl();
    const Relation then = table;
    run_ddl();
    Catalog catalog;
    catalog.settle(20);
    catalog.apply(update_at(100, 40, {table}));

    StreamColumns stream;
    for (const Column& column : then.live_columns()) stream.names.emplace_back(column.name);
    const auto matches = match_columns(stream, table, catalog);
    auto match = matches.begin();
    for (const Column& column : then.live_columns()) {
      ASSERT_THAT(*match, Contains(table.column(column.number))) << "in round " << round;
      ++columns;
      candidates += match++->size();
    }
  }
  EXPECT_LT(candidates, columns * 11 / 10);
}

}  // namespace
}  // namespace walcat::test
