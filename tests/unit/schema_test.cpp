// The parts of the schema cache that need no server.
#include <random>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "walcat/base/error.hpp"
#include "walcat/base/pattern_set.hpp"
#include "walcat/change/column_match.hpp"
#include "walcat/change/history_state.hpp"
#include "walcat/format/json_text.hpp"
#include "walcat/format/json_value.hpp"

namespace walcat::test {
namespace {

using change::CatalogColumn;
using change::Moment;
using change::TableHistory;
using change::Xid;

TEST(PatternSet, FindsJustThePatternsThatMatch) {
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed)
  const auto word = [&](const std::vector<std::string>& pieces) {
    std::string text;
    for (auto left = 1 + (random() % 3); left > 0; --left) text += pieces[random() % pieces.size()];
    return text;
  };
  const std::vector<std::string> in_patterns{"a", "B", "ab", "é", "*", "?", "[ab]", "\"A\"", "\\*"};
  PatternSet set;
  for (int count = 0; count < 300; ++count)
    set.add(Pattern::parse(word(in_patterns) + (count % 2 == 0 ? "." + word(in_patterns) : ""), 2)
                .value_or(Pattern{}));
  std::size_t matches = 0;
  for (int count = 0; count < 300; ++count) {
    const std::vector<std::string> in_names{"a", "A", "b", "B", "é", "*"};
    const std::vector names{word(in_names), word(in_names)};
    std::vector<const Pattern*> expected;
    for (const Pattern& pattern : set) {
      if (pattern.matches(names)) expected.push_back(&pattern);
    }
    ASSERT_EQ(set.matching(names), expected) << names[0] << "." << names[1];
    matches += expected.size();
  }
  EXPECT_GT(matches, 1000U);
}

TEST(ValueWriter, WritesACompositeAsAStringIfAFieldDoesNotFitItsType) {
  using value::Structure;
  using enum value::Type::Kind;
  for (const auto& [type, text] :
       std::vector<std::pair<value::Type, std::string>>{{{number}, R"-(("7},""x"":{""y"":1"))-"},
                                                        {{boolean}, "(yes)"},
                                                        {{json}, "({)"},
                                                        {{number, true}, R"-(("1,2"))-"}}) {
    const auto row = std::make_shared<Structure>(Structure{.kind = Structure::Kind::composite});
    row->parts.push_back({.type = type, .field_name = "f"});
    const change::Column column{.structure = row};
    format::ValueWriter values{change::Values::json, /*numbers_as_strings=*/false};
    std::string out;
    values.append(out, column, text);
    EXPECT_EQ(out, format::json_string(text));
    EXPECT_EQ(values.mismatched_column(), &column);
  }
}

/// A partition that transaction `detacher` has detached, seen at 100 and again at 200.
TableHistory detached_by(Xid detacher) {
  TableHistory table;
  change::CatalogTable seen{
      .oid = 7, .definition = {.name = {"s", "pé"}, .parent = 5}, .columns = {{1, "a"}}};
  table.update(seen, {.position = Lsn{100}}, 0);
  seen.definition.parent = 0;
  seen.definition.placed_by = detacher;
  seen.columns.front().name = "b";
  table.update(seen, {.position = Lsn{200}}, detacher - 10);
  return table;
}

std::string parents_at(const TableHistory& table, const Moment& moment) {
  std::string parents;
  for (const auto& version : table.at(moment).versions)
    parents += std::to_string(version.definition.parent);
  return parents;
}

TEST(TableHistory, GivesTheVersionsThatAChangeCanHaveAlsoWhereIdsWrapAround) {
  for (const Xid ddl : {1000U, 5U, 0xFFFF'FFFDU}) {
    const TableHistory table = detached_by(ddl);
    EXPECT_EQ(parents_at(table, {Lsn{150}, ddl - 11, ddl - 11}), "5");
    EXPECT_EQ(parents_at(table, {Lsn{150}, ddl - 1, ddl - 1}), "50");
    EXPECT_EQ(parents_at(table, {Lsn{150}, ddl, ddl}), "50");
    EXPECT_EQ(parents_at(table, {Lsn{150}, ddl + 9, ddl + 9}), "0");
    EXPECT_EQ(parents_at(table, {Lsn{150}, ddl + 9, ddl - 1}), "50")
        << "the stream has not shown the DDL yet";
    EXPECT_EQ(parents_at(table, {Lsn{200}, ddl - 1, ddl - 1}), "0");
  }
}

TEST(TableHistory, IsStoredInAFormatThatLaterVersionsHaveToRead) {
  const std::string stored =
      R"({"columns":[[1,["b","a"],0,-1,false,false,false,0,0]],"columns_seen_at":200,"created_by":0,"gone_at":0,)"
      R"("has_column_list":false,"identity":100,"names":[["s","pé"]],"partitioned":false,)"
      R"("present_until":0,"schema_changed_by":0,"versions":)"
      R"([[["s","pé"],0,5,0,[],false,0,100,0,0],[["s","pé"],0,0,1000,[],false,0,200,1000,990]]})";
  EXPECT_EQ(encode(detached_by(1000)), stored);
  const auto tables = change::decode_histories({{"table:7", stored}, {"other", "?"}});
  ASSERT_EQ(tables.size(), 1U);
  EXPECT_EQ(tables[0].oid, 7U);
  EXPECT_EQ(encode(tables[0]), stored);
  EXPECT_THROW(change::decode_histories({{"table:7", "{}"}}), Error);
}

/// A table's columns in the stream at transaction 20, and in the catalog after DDL at 10 and 30.
struct AlteredTable {
  explicit AlteredTable(std::mt19937& random) {
    for (int count = 0; count < 6; ++count) add(static_cast<Fate>(random() % 6));
    for (auto left = random() % 3; left > 0; --left) add(Fate::added_later);
  }

  enum class Fate : std::uint8_t {
    dropped_before,
    altered_before,
    dropped_later,
    renamed_later,
    altered_later,
    kept,
    added_later
  };

  void add(Fate fate) {
    using enum Fate;
    const auto number = static_cast<std::int16_t>(history.columns.size() + 1);
    CatalogColumn& column =
        history.columns.emplace_back(CatalogColumn{number, fmt::format("c{}", number)});
    if (fate != dropped_before && fate != added_later) {
      table.columns.push_back({.name = column.name, .index = table.columns.size()});
      numbers.push_back(number);
    }
    column.dropped = fate == dropped_before || fate == dropped_later;
    if (column.dropped) column.name.clear();
    if (fate == renamed_later) column.name += " renamed";
    if (fate != kept) column.changed_by = fate <= altered_before ? 10 : 30;
  }

  change::Table table;
  TableHistory history{.columns_seen_at = Lsn{200}};
  std::vector<std::int16_t> numbers;
};

TEST(ColumnMatch, FindsEveryColumnAfterAnyRenamesDropsAndAdditions) {
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 500; ++round) {
    const AlteredTable altered{random};
    std::vector<std::int16_t> found;
    for (const auto& [match, others] :
         match_columns(altered.table, altered.history, {Lsn{100}, 20, 20}))
      found.push_back(match != nullptr && others.empty() ? match->number : std::int16_t{0});
    ASSERT_EQ(found, altered.numbers) << "in round " << round;
  }
}

}  // namespace
}  // namespace walcat::test
