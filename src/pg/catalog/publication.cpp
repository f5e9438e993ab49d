#include "walcat/pg/catalog/publication.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"

namespace walcat::pg {
namespace {

using catalog::Relation;

/// The fewest tables that cover the wanted ones and no other.
TableList choose(const Survey& survey, bool takes_partitioned) {
  std::set<const Relation*> whole;
  for (const Relation* table : survey.tables()) {
    if (takes_partitioned || !table->is_partitioned()) whole.insert(table);
  }
  for (const Relation* table : survey.tables()) {
    if (survey.is_wanted(*table)) continue;
    for (const Relation* spoilt : survey.catalog().ancestry(*table)) whole.erase(spoilt);
  }
  TableList chosen;
  for (const Relation* table : survey.tables()) {
    const auto is_whole = [&](const Relation* one) { return whole.contains(one); };
    if (is_whole(table) && std::ranges::count_if(survey.catalog().ancestry(*table), is_whole) == 1)
      chosen.push_back(table);
  }
  return chosen;
}

void require_identities(const std::string& publication, const Survey& survey) {
  const Defects unfit = survey.defects();
  if (unfit.empty()) return;
  std::vector<std::string> reasons;
  std::string hints;
  for (const auto& [defect, those] : unfit) {
    reasons.push_back(fmt::format("{} ({})", survey.names(those), describe(defect)));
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

Publications list_publications(Connection& connection) {
  const Encoding encoding = connection.server_encoding();
  const Result rows =
      connection.query("SELECT pubname FROM pg_publication ORDER BY 1", "list the publications");
  Publications names;
  for (int row = 0; row < rows.rows(); ++row) {
    names.push_back(encoding.to_utf8(rows.value("pubname", row)));
  }
  return names;
}

void require_publications(Connection& connection, const Publications& wanted) {
  const Publications existing = list_publications(connection);
  for (const std::string& name : wanted) {
    if (std::ranges::find(existing, name) != existing.end()) continue;
    throw Error{ErrorKind::refused, fmt::format("publication \"{}\" does not exist", name),
                hint_for_missing(name, existing)};
  }
}

void compare_with_filter(const Survey& survey) {
  const auto is_sent = [&](const Relation* table) {
    return !survey.senders(*table).empty() && survey.is_wanted(*table);
  };
  TableList missing;
  for (const Relation* table : survey.tables()) {
    if (table->is_partitioned()) {
      if (is_sent(table)) change::require_same_filters(*table, survey.filter(), survey.catalog());
    } else if (!survey.filter().tables.empty() && survey.is_wanted(*table) &&
               std::ranges::none_of(survey.catalog().ancestry(*table), is_sent)) {
      missing.push_back(table);
    }
  }
  if (!missing.empty())
    log::warn("tables that match --table are not published: {}", survey.names(missing));
}

std::string publication_statement(const Survey& survey, const std::string& name, bool under_roots,
                                  const Encoding& encoding) {
  const bool takes_partitioned = survey.server_version() >= since::published_partitioned_tables;
  const TableList chosen = choose(survey, takes_partitioned);
  if (chosen.empty()) {
    throw Error{ErrorKind::refused, fmt::format("there is no table for publication \"{}\"", name),
                "It would be a fixed list of the tables that match now, so create them first."};
  }
  require_identities(name, survey);

  std::vector<std::string> items;
  for (const Relation* table : chosen) {
    if (under_roots) change::require_same_filters(*table, survey.filter(), survey.catalog());
    // Inheritance children are listed separately, so that excluded ones can be left out.
    items.push_back("ONLY " + table->in_sql);
    if (table->is_partitioned() && survey.defect(*table) != IdentityDefect::none) {
      log::warn("{} has no usable primary key: each new partition needs a replica identity",
                survey.name(*table));
    }
  }
  log::debug("creating publication \"{}\" for {}", name, survey.names(chosen));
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
