// Each proof clears a table with all of its evidence, and with no less.
#include "walcat/catalog/proofs.hpp"

#include <gtest/gtest.h>

#include "unit/catalog_world.hpp"

namespace walcat::test {
namespace {

using namespace catalog;
using Kind = Sighting::Kind;

constexpr Oid int_type = 23;
constexpr Oid text_type = 25;

class Proofs : public ::testing::Test {
 protected:
  std::string verdict() const {
    const std::string_view described = stale_by_description(before, now, evidence);
    const auto members = stale_members(before, now, evidence);
    return std::string{!described.empty() || members.empty() ? described : members.begin()->second};
  }

  void describe(const std::vector<ShownColumn>& columns) {
    evidence.sightings = sightings_of(columns, before);
  }

  void add_column() { now.columns.push_back({++now.last_column, "x", int_type, 30}); }

  void partition() {
    before.members = now.members = {{1, {}}, {2, {.file = 2, .attached_by = 10, .toast = 9}}};
  }

  Fingerprint before{.oid = 1,
                     .columns = {{1, "id", int_type, 10}, {2, "v", text_type, 10}},
                     .last_column = 2,
                     .key_columns = {1},
                     .members = {{1, {.file = 1}}},
                     .memberships = {"a"}};
  Fingerprint now = before;
  Evidence evidence;
};

TEST_F(Proofs, AWrittenColumnNeedsItsNameAndTypeAtBothLooksAndInTheStream) {
  now.columns[1].changed_by = 30;
  describe({{"id", int_type, true}, {"v", text_type}});
  EXPECT_EQ(verdict(), "");
  describe({{"v", int_type, true}, {"id", text_type}});
  EXPECT_EQ(verdict(), "column_renamed");
  describe({{"id", int_type, true}, {"v", int_type}});
  EXPECT_EQ(verdict(), "column_changed");
  describe({{"id", int_type}, {"v", text_type, true}});
  EXPECT_EQ(verdict(), "key_changed");
  describe({{"id", int_type, true}});
  EXPECT_EQ(verdict(), "column_dropped");
  evidence = {.observed = Observed::only_partitions};
  EXPECT_EQ(verdict(), "unobserved");
}

TEST_F(Proofs, ANewColumnNeedsNoDefaultNoOtherDescriptionAndNoDroppedOneBesideIt) {
  add_column();
  describe({{"id", int_type, true}, {"v", text_type}, {"x", int_type}});
  EXPECT_EQ(verdict(), "");
  now.columns[2].number = ++now.last_column;
  EXPECT_EQ(verdict(), "column_dropped");
  now.columns[2].number = --now.last_column;
  describe({{"id", int_type, true}, {"v", text_type}, {"x", text_type}});
  EXPECT_EQ(verdict(), "column_changed");
  describe({{"id", int_type, true}, {"v", text_type}, {"y", int_type}});
  EXPECT_EQ(verdict(), "column_renamed");
  evidence = {.with_missing_value = {3}};
  EXPECT_EQ(verdict(), "column_added");
}

TEST_F(Proofs, AnUnknownLabelNeedsToBeTheOnlyNewOne) {
  evidence = {.new_labels = {{2, {"new"}}}, .sightings = {{Kind::label, 0, 1, "new"}}};
  EXPECT_EQ(verdict(), "");
  evidence.new_labels[2] = {"renamed"};
  EXPECT_EQ(verdict(), "column_changed");
  evidence.new_labels[2] = {"renamed", "new"};
  EXPECT_EQ(verdict(), "column_changed");
}

TEST_F(Proofs, ANewFileNeedsAnOldRowOrToHaveStayedEmpty) {
  now.members[1].file = 5;
  EXPECT_EQ(verdict(), "rewritten");
  evidence = {.members_with_old_row = {1}};
  EXPECT_EQ(verdict(), "");
  evidence = {.empty_members = {1}};
  EXPECT_EQ(verdict(), "rewritten");
  evidence.blank_members = {1};
  EXPECT_EQ(verdict(), "");
}

TEST_F(Proofs, TheSameToastTableClearsANewFileOfATableThatWasNoPartition) {
  before.members[1].toast = 9;
  now.members[1] = {.file = 5, .toast = 8};
  EXPECT_EQ(verdict(), "rewritten");
  now.members[1].toast = 9;
  EXPECT_EQ(verdict(), "");
  evidence.has_roots = true;
  now.columns[0].changed_by = 30;
  EXPECT_EQ(verdict(), "");
  now.columns[1].changed_by = 30;
  EXPECT_EQ(verdict(), "column_changed");
  now.columns = before.columns;
  add_column();
  EXPECT_EQ(verdict(), "column_added");

  now = before;
  partition();
  now.members[2].file = 5;
  EXPECT_EQ(verdict(), "partition_truncated");
}

TEST_F(Proofs, ANewPartitionNeedsToBeBornWithItsFileOrToBeEmptyAndUnwritten) {
  partition();
  now.members[3] = {.file = 3, .attached_by = 30};
  EXPECT_EQ(verdict(), "partition_attached");
  evidence.born_members = {3};
  EXPECT_EQ(verdict(), "");
  now.members[3].file = 5;
  EXPECT_EQ(verdict(), "partition_truncated");
  evidence.empty_members = {3};
  EXPECT_EQ(verdict(), "");
  evidence.written_members = {3};
  EXPECT_EQ(verdict(), "partition_truncated");
}

TEST_F(Proofs, APartitionThatLeavesNeedsToBeBlank) {
  partition();
  now.members[2].attached_by = 30;
  EXPECT_EQ(verdict(), "partition_attached");
  now.members.erase(2);
  EXPECT_EQ(verdict(), "partition_removed");
  evidence.blank_members = {2};
  EXPECT_EQ(verdict(), "");
  evidence.sightings = {{Kind::partition, 4}};
  EXPECT_EQ(verdict(), "partition_removed");
}

TEST_F(Proofs, AnotherPublicationMattersOnlyBesideARowFilter) {
  now.memberships.insert("b");
  EXPECT_EQ(verdict(), "");
  before.has_row_filter = true;
  EXPECT_EQ(verdict(), "publication_changed");
  before.has_row_filter = false;
  now.memberships = {"b"};
  EXPECT_EQ(verdict(), "publication_changed");
}

TEST(EntryLedger, NoticesOnlyAnEntryThatNoLookHasSeen) {
  EntryLedger ledger{.deleted = 7, .entries = 2, .last_entry = 20};
  EXPECT_FALSE(ledger.advance(7, {20, 30}));
  EXPECT_FALSE(ledger.advance(8, {20, 30})) << "the statistics are late";
  EXPECT_TRUE(ledger.advance(10, {30}));
  EXPECT_FALSE(ledger.advance(0, {30})) << "they have been reset";
  EXPECT_TRUE(ledger.advance(1, {30}));
}

TEST(TypeRows, ReachLabelsThroughDomainsArraysAndComposites) {
  Catalog catalog;
  Update update = update_at(100, 50);
  update.types = {
      {{20'001, -1}, {.oid = 20'001, .kind = 'e', .labels = {{1, "old", 10}, {2, "a new", 30}}}},
      {{20'002, -1},
       {.oid = 20'002, .kind = 'c', .fields = {{.type = text_type}, {.type = 20'001}}}},
      {{20'003, -1}, {.oid = 20'003, .element = 20'002}},
      {{20'004, -1}, {.oid = 20'004, .kind = 'd', .base = {{20'003, -1}}}}};
  catalog.apply(update);
  const std::uint32_t crc = TypeRows{20'004, catalog}.crc(1);
  EXPECT_EQ(TypeRows(20'004, catalog).labels_after(1), std::vector<std::string>{"a new"});
  std::vector<std::string> found;
  find_unknown_labels(R"-({"(x,old)",NULL,"(y,\"a new\")","(z,gone)"})-", 20'004, 1, catalog,
                      found);
  EXPECT_EQ(found, (std::vector<std::string>{"a new", "gone"}));

  update.types.at({20'001, -1}).labels[0].written_by = 40;
  catalog.apply(update);
  EXPECT_NE(TypeRows(20'004, catalog).crc(1), crc);
}

}  // namespace
}  // namespace walcat::test
