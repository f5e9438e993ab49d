#include "walcat/pg/catalog/publication.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"

namespace walcat::pg {
namespace {

using change::Oid;
using Choice = std::vector<const UserTable*>;

/// The fewest tables that cover the wanted ones and no other.
Choice choose(const UserTables& tables, const change::FilterSettings& filter,
              bool takes_partitioned) {
  std::set<Oid> whole;
  for (const UserTable& table : tables) {
    if (table.lineage.is_wanted(filter) && (takes_partitioned || !table.partitioned)) {
      whole.insert(table.oid);
    }
  }
  for (const UserTable& table : tables) {
    if (table.lineage.is_wanted(filter)) continue;
    for (const Oid ancestor : table.ancestors) whole.erase(ancestor);
  }
  Choice chosen;
  for (const UserTable& table : tables) {
    if (whole.contains(table.oid) && !table.has_ancestor_in(whole)) chosen.push_back(&table);
  }
  return chosen;
}

void require_identities(const std::string& publication, const UserTables& tables,
                        const change::FilterSettings& filter, const Encoding& encoding) {
  std::map<IdentityDefect, Choice> unfit;
  for (const UserTable& table : tables) {
    if (table.defect != IdentityDefect::none && !table.partitioned &&
        table.lineage.is_wanted(filter)) {
      unfit[table.defect].push_back(&table);
    }
  }
  if (unfit.empty()) return;
  std::vector<std::string> reasons;
  std::string hints;
  for (const auto& [defect, those] : unfit) {
    reasons.push_back(fmt::format("{} ({})", name_some(those, encoding), describe(defect)));
    hints.append(hint_for(defect)) += ' ';
  }
  throw Error{ErrorKind::refused,
              fmt::format("publication \"{}\" would make UPDATE and DELETE fail on {}", publication,
                          fmt::join(reasons, "; ")),
              hints + "Or leave the table out with --exclude-table."};
}

std::string hint_for_missing(const std::string& name, const Publications& existing) {
  const auto alike = std::ranges::find(existing, lower_case(name), lower_case);
  if (alike != existing.end()) return fmt::format("Letter case matters: there is \"{}\".", *alike);
  const std::string_view advice = contains(name, ",")
                                      ? "Repeat --publication to name several."
                                      : "For a new slot, --create-publication creates it.";
  if (existing.empty()) return fmt::format("This database has no publications. {}", advice);
  return fmt::format("This database has \"{}\". {}", fmt::join(existing, "\", \""), advice);
}

}  // namespace

Publications list_publications(Connection& connection, const Encoding& encoding) {
  const Result rows =
      connection.query("SELECT pubname FROM pg_publication ORDER BY 1", "list the publications");
  Publications names;
  for (int row = 0; row < rows.rows(); ++row) {
    names.push_back(encoding.to_utf8(rows.value("pubname", row)));
  }
  return names;
}

void require_publications(Connection& connection, const Publications& wanted,
                          const Encoding& encoding) {
  const Publications existing = list_publications(connection, encoding);
  for (const std::string& name : wanted) {
    if (std::ranges::find(existing, name) != existing.end()) continue;
    throw Error{ErrorKind::refused, fmt::format("publication \"{}\" does not exist", name),
                hint_for_missing(name, existing)};
  }
}

std::set<Oid> published_tables(Connection& connection, const Publications& publications,
                               const Encoding& encoding) {
  std::set<Oid> oids;
  for (const std::string& name : publications) {
    const Result rows = connection.query(
        fmt::format("SELECT relid FROM pg_publication, pg_get_publication_tables(pubname::text) "
                    "WHERE pubname = {}",
                    connection.quote(encoding.from_utf8(name))),
        "list the published tables");
    for (int row = 0; row < rows.rows(); ++row) {
      oids.insert(rows.oid("relid", row));
    }
  }
  return oids;
}

void warn_of_unpublished(const UserTables& tables, const std::set<Oid>& published,
                         const change::FilterSettings& filter, const Encoding& encoding) {
  std::set<Oid> coming;
  for (const UserTable& table : tables) {
    if (published.contains(table.oid) && table.lineage.is_wanted(filter)) coming.insert(table.oid);
  }
  Choice missing;
  Choice merged;
  for (const UserTable& table : tables) {
    if (table.partitioned) continue;
    const bool comes = table.is_covered_by(coming);
    const bool wanted = table.lineage.is_wanted(filter);
    if (wanted && !comes && !filter.tables.empty()) missing.push_back(&table);
    if (!wanted && comes) merged.push_back(&table);
  }
  if (!missing.empty()) {
    log::warn("tables that match --table are not published: {}", name_some(missing, encoding));
  }
  if (!merged.empty()) {
    log::warn("partitions that are published under their root's name cannot be excluded: {}",
              name_some(merged, encoding));
  }
}

void require_columns_can_be_hidden(const UserTables& tables, const std::set<Oid>& published,
                                   const change::FilterSettings& filter, const Encoding& encoding) {
  PatternSet of_tables;
  for (const Pattern& pattern : filter.excluded_columns) {
    if (pattern.parts().size() > 1) of_tables.add(pattern.without_last_part());
  }
  const TablesByOid by_oid = index_by_oid(tables);
  for (const UserTable& table : tables) {
    for (const Pattern* pattern : table.lineage.matching(of_tables)) {
      const bool misses_root = std::ranges::any_of(table.ancestors, [&](Oid ancestor) {
        return published.contains(ancestor) &&
               std::ranges::count(by_oid.at(ancestor)->lineage.matching(of_tables), pattern) == 0;
      });
      if (!misses_root) continue;
      throw Error{
          ErrorKind::refused,
          fmt::format(
              "--exclude-column={} names partition {}, which is published under its root's name",
              pattern->text(), encoding.to_utf8(table.in_sql)),
          "Name the root, or only the column."};
    }
  }
}

std::string publication_statement(Connection& connection, const std::string& name,
                                  const change::FilterSettings& filter, bool under_roots,
                                  const Encoding& encoding) {
  const bool takes_partitioned = connection.server_version() >= since::published_partitioned_tables;
  const UserTables tables = list_tables(connection, encoding);
  const Choice chosen = choose(tables, filter, takes_partitioned);
  if (chosen.empty()) {
    throw Error{ErrorKind::refused, fmt::format("there is no table for publication \"{}\"", name),
                "It would be a fixed list of the tables that match now, so create them first."};
  }
  require_identities(name, tables, filter, encoding);
  if (under_roots) {
    std::set<Oid> roots;
    for (const UserTable* table : chosen) roots.insert(table->oid);
    require_columns_can_be_hidden(tables, roots, filter, encoding);
  }

  std::vector<std::string> items;
  for (const UserTable* table : chosen) {
    // The tables that inherit from this one are chosen by themselves, unless they are excluded.
    items.push_back("ONLY " + table->in_sql);
    if (table->partitioned && table->defect != IdentityDefect::none) {
      log::warn("{} has no usable primary key: each new partition needs a replica identity",
                encoding.to_utf8(table->in_sql));
    }
  }
  log::debug("creating publication \"{}\" for {}", name, name_some(chosen, encoding));
  return fmt::format(
      "CREATE PUBLICATION {} FOR TABLE {}{}", enquote(encoding.from_utf8(name), '"'),
      fmt::join(items, ", "),
      under_roots && takes_partitioned ? " WITH (publish_via_partition_root = true)" : "");
}

void create_publication(Connection& connection, const std::string& name,
                        const std::string& statement) {
  const Result result = connection.execute(statement);
  // The last two codes mean that someone else has just created the publication.
  if (result.succeeded() || result.sqlstate() == sqlstate::duplicate_object ||
      result.sqlstate() == sqlstate::unique_violation)
    return;
  throw Error{ErrorKind::refused,
              fmt::format("could not create publication \"{}\": {}", name, result.error_message()),
              result.sqlstate() == sqlstate::insufficient_privilege
                  ? "That takes the CREATE right on the database, and ownership of the tables. "
                    "Their owner can run --create-publication by itself, and with --dry-run that "
                    "prints the SQL."
                  : ""};
}

std::string_view describe(IdentityDefect defect) {
  if (defect == IdentityDefect::missing) return "no replica identity";
  return defect == IdentityDefect::deferrable ? "a deferrable primary key"
                                              : "a generated column in the replica identity";
}

std::string_view hint_for(IdentityDefect defect) {
  if (defect == IdentityDefect::missing) {
    return "Add a primary key, or run ALTER TABLE ... REPLICA IDENTITY FULL.";
  }
  return defect == IdentityDefect::deferrable
             ? "For a deferrable key, run ALTER TABLE ... REPLICA IDENTITY FULL."
             : "For a generated column, set REPLICA IDENTITY USING INDEX to an index without it.";
}

}  // namespace walcat::pg
