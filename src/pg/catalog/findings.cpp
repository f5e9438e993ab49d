#include "walcat/pg/catalog/findings.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/pg/catalog/slot.hpp"

namespace walcat::pg {
namespace {

using Level = Finding::Level;
using TableList = std::vector<const UserTable*>;

void add_defects(const std::map<IdentityDefect, TableList>& defects, std::string_view effect,
                 const Encoding& encoding, Findings& findings) {
  for (const auto& [defect, tables] : defects) {
    findings.push_back({Level::warning, "replica_identity",
                        fmt::format("UPDATE and DELETE {} on {} ({})", effect,
                                    name_some(tables, encoding), describe(defect)),
                        std::string{hint_for(defect)}, /*may_be_intended=*/true});
  }
}

/// What can be wrong with the way in which a table is published.
enum class Flaw : std::uint8_t {
  column_conflict,
  row_filter,
  column_list,
  partial_key,
  mixed_identities
};

Finding finding_for(Flaw flaw, const std::string& tables) {
  switch (flaw) {
    case Flaw::column_conflict:
      return {Level::critical, "column_lists",
              fmt::format(
                  "the publications send different columns of {}, which the server cannot stream",
                  tables),
              "Give the table the same column list and publish_generated_columns in each, or read "
              "each publication from a slot of its own."};
    case Flaw::row_filter:
      return {Level::warning, "row_filter",
              fmt::format("UPDATE and DELETE fail on {} (a row filter on a column outside the "
                          "replica identity)",
                          tables),
              "Filter by columns of the identity, or run ALTER TABLE ... REPLICA IDENTITY FULL."};
    case Flaw::column_list:
      return {Level::warning, "column_list",
              fmt::format("UPDATE and DELETE fail on {} (a column list that does not cover the "
                          "replica identity)",
                          tables),
              "Add the identity's columns to the list. Under REPLICA IDENTITY FULL no list will "
              "do; hide columns with --exclude-column instead."};
    case Flaw::partial_key:
      return {Level::warning, "key",
              fmt::format("a key column of {} is not published, so a key does not identify one row",
                          tables),
              "Add it to the column list. For a generated one, set REPLICA IDENTITY USING INDEX to "
              "an index without it."};
    case Flaw::mixed_identities:
      break;
  }
  return {Level::warning, "partition_identity",
          fmt::format("partitions are published under a root with another replica identity, so "
                      "their keys and old rows can be wrong: {}",
                      tables),
          "Give the root and all its partitions the same replica identity; ALTER TABLE on the root "
          "does not reach them."};
}

/// Goes through the tables that hold rows, by the server's own rules for each.
class PublicationExamination {
 public:
  PublicationExamination(Connection& connection, const PublicationCatalog& catalog,
                         const UserTables& tables, const change::FilterSettings& filter)
      : filter_(filter),
        encoding_(connection.server_encoding()),
        catalog_(catalog),
        tables_(tables),
        by_oid_(index_by_oid(tables)) {}

  Findings run(bool read_together) {
    for (const UserTable& table : tables_) {
      if (table.partitioned) continue;
      for (const Publication& publication : catalog_.publications) {
        if (const UserTable* named = publication.published_as(table, by_oid_))
          examine(table, *named, publication);
      }
      if (read_together) compare_columns(table);
    }

    Findings findings;
    if (read_together) add_empty_publications(findings);
    for (const auto& [flaw, tables] : flaws_) {
      findings.push_back(
          finding_for(flaw, name_some(TableList{tables.begin(), tables.end()}, encoding_)));
    }
    add_defects(defects_, "fail", encoding_, findings);
    return findings;
  }

 private:
  ColumnNames sent_columns(const UserTable& table, const Publication& publication) {
    ColumnNames sent = publication.declared_for(table).column_list;
    if (!sent.empty()) return sent;
    const NotableColumns& columns = catalog_.columns_of(table);
    sent = columns.ordinary;
    if (publication.stored_generated)
      sent.insert(columns.stored_generated.begin(), columns.stored_generated.end());
    return sent;
  }

  void examine(const UserTable& table, const UserTable& named, const Publication& publication) {
    if (publication.updates_or_deletes && makes_updates_fail(table, named, publication)) return;
    if (!named.lineage.is_wanted(filter_)) return;
    const ColumnNames& identity = catalog_.columns_of(named).identity;
    if (!std::ranges::includes(sent_columns(named, publication), identity))
      flaws_[Flaw::partial_key].insert(&named);
    const ColumnNames& own_identity = catalog_.columns_of(table).identity;
    // Under a root without a key, the first partition sets the key that all should have.
    const bool root_lacks_key = !named.full_identity && identity.empty();
    const ColumnNames& expected =
        root_lacks_key ? partition_keys_.try_emplace(named.oid, own_identity).first->second
                       : identity;
    if (publication.updates_or_deletes &&
        (table.full_identity != named.full_identity || own_identity != expected)) {
      flaws_[Flaw::mixed_identities].insert(&table);
    }
  }

  bool makes_updates_fail(const UserTable& table, const UserTable& named,
                          const Publication& publication) {
    const ColumnNames& column_list = publication.declared_for(named).column_list;
    const ColumnNames& filtered = publication.declared_for(named).row_filter_columns;
    const ColumnNames& identity = catalog_.columns_of(table).identity;
    const bool lacks_identity =
        table.defect == IdentityDefect::missing || table.defect == IdentityDefect::deferrable;
    if (!table.full_identity && !std::ranges::includes(identity, filtered)) {
      flaws_[Flaw::row_filter].insert(&named);
    } else if (!column_list.empty() &&
               (table.full_identity || !std::ranges::includes(column_list, identity))) {
      flaws_[Flaw::column_list].insert(&named);
    } else if (lacks_identity ||
               (column_list.empty() && lacks_generated_identity(table, publication))) {
      TableList& unfit = defects_[table.defect];
      if (unfit.empty() || unfit.back() != &table) unfit.push_back(&table);
    } else {
      return false;
    }
    return true;
  }

  bool lacks_generated_identity(const UserTable& table, const Publication& publication) {
    if (table.defect != IdentityDefect::generated) return false;
    // A virtual column cannot be in an index, and is never published.
    return !publication.stored_generated ||
           (table.full_identity && !catalog_.columns_of(table).virtual_generated.empty());
  }

  /// The server heeds only the publications that name the highest table.
  void compare_columns(const UserTable& table) {
    const UserTable* highest = nullptr;
    std::set<ColumnNames> variants;
    for (const Publication& publication : catalog_.publications) {
      const UserTable* named = publication.published_as(table, by_oid_);
      if (named == nullptr ||
          (highest != nullptr && named->ancestors.size() > highest->ancestors.size()))
        continue;
      if (std::exchange(highest, named) != named) variants.clear();
      variants.insert(sent_columns(*named, publication));
    }
    if (variants.size() > 1) flaws_[Flaw::column_conflict].insert(highest);
  }

  void add_empty_publications(Findings& findings) const {
    if (filter_.ops.names() == std::vector{name_of(change::Op::message)}) return;
    for (const Publication& publication : catalog_.publications) {
      if (!publication.is_empty()) continue;
      findings.push_back(
          {Level::warning, "publication",
           fmt::format("publication \"{}\" has no tables", encoding_.to_utf8(publication.name)),
           "A table that is dropped leaves its publications, also if it is created again. Add it "
           "with ALTER PUBLICATION ... ADD TABLE."});
    }
  }

  const change::FilterSettings& filter_;
  Encoding encoding_;
  const PublicationCatalog& catalog_;
  const UserTables& tables_;
  TablesByOid by_oid_;
  std::map<change::Oid, ColumnNames> partition_keys_;
  /// Pointers into `tables_`, and so in the order of the names.
  std::map<Flaw, std::set<const UserTable*>> flaws_;
  std::map<IdentityDefect, TableList> defects_;
};

}  // namespace

Findings examine_publications(Connection& connection, const PublicationCatalog& catalog,
                              const UserTables& tables, const change::FilterSettings& filter,
                              bool read_together) {
  return PublicationExamination{connection, catalog, tables, filter}.run(read_together);
}

Findings examine_tables(Connection& connection, const UserTables& tables,
                        const change::FilterSettings& filter) {
  const Encoding encoding = connection.server_encoding();
  std::map<IdentityDefect, TableList> defects;
  for (const UserTable& table : tables) {
    const bool unfit =
        table.defect != IdentityDefect::none && table.defect != IdentityDefect::generated;
    if (unfit && !table.partitioned && table.lineage.is_wanted(filter))
      defects[table.defect].push_back(&table);
  }
  Findings findings;
  add_defects(defects, "do not identify the row", encoding, findings);
  return findings;
}

Findings examine_failover(Connection& connection, const std::string& slot) {
  const Result standbys = connection.execute(
      fmt::format("SELECT name, name IN (SELECT slot_name::text FROM pg_replication_slots "
                  "WHERE slot_type = 'physical' AND active) AS is_read FROM {}",
                  awaited_standbys_sql));
  if (!standbys.succeeded()) return {};
  if (standbys.rows() == 0) {
    return {
        {Level::warning, "failover",
         fmt::format("replication slot \"{}\" is for failover, but synchronized_standby_slots is "
                     "empty, so it can be sent changes that the standby never gets",
                     slot),
         "On the primary, set synchronized_standby_slots to the standby's physical slot."}};
  }
  Findings findings;
  for (int row = 0; row < standbys.rows(); ++row) {
    if (standbys.is_true("is_read", row)) continue;
    findings.push_back(
        {Level::warning, "failover",
         fmt::format(
             R"(replication slot "{}" gets no new changes while no standby reads slot "{}")", slot,
             printable(standbys.value("name", row))),
         "Start that standby, or take its slot out of synchronized_standby_slots."});
  }
  return findings;
}

void act_on(const Findings& findings) {
  for (const Finding& finding : findings) {
    if (finding.level == Level::critical)
      throw Error{ErrorKind::refused, finding.message, finding.hint};
  }
  for (const Finding& finding : findings) {
    log::write(finding.may_be_intended ? log::Level::debug : log::Level::warning, finding.message,
               finding.hint);
  }
}

}  // namespace walcat::pg
