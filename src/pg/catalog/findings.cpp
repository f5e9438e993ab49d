#include "walcat/pg/catalog/findings.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/pg/catalog/publication.hpp"
#include "walcat/pg/catalog/slot.hpp"

namespace walcat::pg {
namespace {

using Level = Finding::Level;
using catalog::Publication;
using catalog::Relation;
/// Sorted.
using ColumnNames = std::vector<std::string>;

void add_defects(const Defects& defects, std::string_view effect, const Survey& survey,
                 Findings& findings) {
  for (const auto& [defect, tables] : defects) {
    findings.push_back({Level::warning, "replica_identity",
                        fmt::format("UPDATE and DELETE {} on {} ({})", effect, survey.names(tables),
                                    describe(defect)),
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
      return {
          Level::warning, "key",
          fmt::format("a key column of {} is not published, so its changes have no key", tables),
          "Add it to the column list. For a generated one, set REPLICA IDENTITY USING INDEX to "
          "an index without it."};
    case Flaw::mixed_identities:
      break;
  }
  return {Level::warning, "partition_identity",
          fmt::format("partitions are published under a root with another replica identity, so "
                      "their updates and deletes may not identify a row: {}",
                      tables),
          "Give the root and all its partitions the same replica identity; ALTER TABLE on the root "
          "does not reach them."};
}

ColumnNames identity_of(const Relation& table) {
  return table.identity_key.is_deferrable ? ColumnNames{}
                                          : table.names_of(table.identity_key.columns);
}

ColumnNames sent_columns(const Relation& table, const Publication& publication) {
  std::vector<catalog::ColumnNumber> sent = publication.declared_for(table).column_list;
  if (!sent.empty()) return table.names_of(sent);
  for (const catalog::Column& column : table.live_columns()) {
    if (publication.sends(table, column)) sent.push_back(column.number);
  }
  return table.names_of(sent);
}

/// Applies the server's own rules to each published table that is not partitioned.
class PublicationExamination {
 public:
  explicit PublicationExamination(const Survey& survey) : survey_(survey) {}

  Findings run(bool read_together) {
    for (const Relation* table : survey_.tables()) {
      if (table->is_partitioned()) continue;
      const catalog::Ancestry ancestry = survey_.catalog().ancestry(*table);
      for (const Publication& publication : survey_.publications()) {
        if (const Relation* named = publication.published_as(ancestry))
          examine(*table, *named, publication);
      }
      if (read_together && survey_.publications().size() > 1) compare_columns(ancestry);
    }

    Findings findings;
    if (read_together) add_empty_publications(findings);
    for (const auto& [flaw, tables] : flaws_)
      findings.push_back(finding_for(flaw, survey_.names(tables)));
    add_defects(defects_, "fail", survey_, findings);
    return findings;
  }

 private:
  void examine(const Relation& table, const Relation& named, const Publication& publication) {
    if (publication.updates_or_deletes && makes_updates_fail(table, named, publication)) return;
    if (!survey_.is_wanted(named)) return;
    const ColumnNames identity = identity_of(named);
    if (!std::ranges::includes(sent_columns(named, publication), identity))
      flaws_[Flaw::partial_key].push_back(&named);

    // Under a root without a key, the first partition sets the key that all should have.
    const bool root_lacks_key = named.identity != 'f' && identity.empty();
    const ColumnNames& expected =
        root_lacks_key ? partition_keys_.try_emplace(named.oid, identity_of(table)).first->second
                       : identity;
    if (publication.updates_or_deletes &&
        ((table.identity == 'f') != (named.identity == 'f') || identity_of(table) != expected))
      flaws_[Flaw::mixed_identities].push_back(&table);
  }

  bool makes_updates_fail(const Relation& table, const Relation& named,
                          const Publication& publication) {
    const Publication::Entry& entry = publication.declared_for(named);
    const ColumnNames column_list = named.names_of(entry.column_list);
    const ColumnNames identity = identity_of(table);
    const auto in_identity = [&](const std::string& name) {
      return std::ranges::binary_search(identity, name);
    };
    const bool is_full = table.identity == 'f';
    const IdentityDefect defect = survey_.defect(table);
    // A virtual column cannot be in an index, and is never published.
    const bool lacks_generated =
        !publication.stored_generated ||
        (is_full && std::ranges::count(table.columns, 'v', &catalog::Column::generated) > 0);
    if (!is_full && !std::ranges::all_of(named.names_of(entry.row_filter_columns), in_identity)) {
      flaws_[Flaw::row_filter].push_back(&named);
    } else if (!column_list.empty() && (is_full || !std::ranges::includes(column_list, identity))) {
      flaws_[Flaw::column_list].push_back(&named);
    } else if (defect == IdentityDefect::generated ? column_list.empty() && lacks_generated
                                                   : defect != IdentityDefect::none) {
      defects_[defect].push_back(&table);
    } else {
      return false;
    }
    return true;
  }

  /// The server heeds only the publications that publish the table under its highest ancestor.
  void compare_columns(const catalog::Ancestry& ancestry) {
    for (const Relation* named : std::views::reverse(ancestry)) {
      std::set<ColumnNames> variants;
      for (const Publication& publication : survey_.publications()) {
        if (const Relation* as = publication.published_as(ancestry); as != nullptr && as == named)
          variants.insert(sent_columns(*as, publication));
      }
      if (variants.size() > 1) flaws_[Flaw::column_conflict].push_back(named);
      if (!variants.empty()) return;
    }
  }

  void add_empty_publications(Findings& findings) const {
    if (survey_.filter().ops.names() == std::vector{name_of(change::Op::message)}) return;
    for (const Publication& publication : survey_.publications()) {
      if (!publication.is_empty()) continue;
      findings.push_back(
          {Level::warning, "publication",
           fmt::format("publication \"{}\" has no tables", publication.name),
           "A table that is dropped leaves its publications, also if it is created again. Add it "
           "with ALTER PUBLICATION ... ADD TABLE."});
    }
  }

  const Survey& survey_;
  std::map<catalog::Oid, ColumnNames> partition_keys_;
  std::map<Flaw, TableList> flaws_;
  Defects defects_;
};

}  // namespace

Findings examine_publications(const Survey& survey, bool read_together) {
  return PublicationExamination{survey}.run(read_together);
}

Findings examine_tables(const Survey& survey) {
  Defects defects = survey.defects();
  defects.erase(IdentityDefect::generated);
  Findings findings;
  add_defects(defects, "do not identify the row", survey, findings);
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
