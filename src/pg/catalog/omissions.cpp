#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/client/connector.hpp"

namespace walcat::pg {
namespace {

// The digest is null if there is no inheritance child or generated column to omit. Otherwise it
// changes whenever those or the publications do.
constexpr const char* omissions_digest_query = R"(
  SELECT CASE WHEN bool_or(omissible) THEN count(*) || '/' || sum(xmin::text::int8) END AS digest
  FROM (SELECT true, c.xmin FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE NOT relispartition
        {} UNION ALL SELECT false, xmin FROM pg_publication
        UNION ALL SELECT false, xmin FROM pg_publication_rel {}) written (omissible, xmin))";

bool is_published(const Survey& survey, const catalog::Relation& table) {
  return std::ranges::any_of(survey.publications(), [&](const catalog::Publication& one) {
    return one.published_as(survey.catalog().ancestry(table)) != nullptr;
  });
}

/// Whether the table inherits, at any level, from one that is published and wanted.
bool has_fed_base(const Survey& survey, const catalog::Relation& table) {
  for (std::vector bases = table.bases; !bases.empty();) {
    const auto base = survey.catalog().table(bases.back());
    bases.pop_back();
    if (!base) continue;  // A system table.
    if (is_published(survey, *base) && survey.is_wanted(*base)) return true;
    bases.insert(bases.end(), base->bases.begin(), base->bases.end());
  }
  return false;
}

std::optional<Finding> find_unlogged_children(const Survey& survey) {
  TableList children;
  for (const auto& [oid, history] : survey.catalog().histories()) {
    const catalog::Relation& table = history.latest();
    if (!history.gone_at && !table.is_publishable() && has_fed_base(survey, table) &&
        survey.is_wanted(table))
      children.push_back(&table);
  }
  if (children.empty()) return std::nullopt;
  return Finding{
      Finding::Level::warning, "inheritance",
      "the output lacks the rows of these unlogged or foreign tables, which inherit from "
      "a published table: " +
          survey.names(children),
      "No publication can send those. If you do not need their rows, say so with --exclude-table."};
}

std::string read_digest(Connection& connection) {
  const int version = connection.server_version();
  return connection
      .query(
          fmt::format(omissions_digest_query,
                      version >= since::generated_columns
                          ? "UNION ALL SELECT true, xmin FROM pg_attribute WHERE attgenerated <> ''"
                          : "",
                      version >= since::row_filters
                          ? "UNION ALL SELECT false, xmin FROM pg_publication_namespace"
                          : ""),
          "look for DDL")
      .value("digest");
}

std::optional<Finding> find_generated_columns(const Survey& survey) {
  std::vector<std::string> lacking;
  for (const catalog::Relation* table : survey.tables()) {
    for (const catalog::Column& column : table->columns) {
      // A column list shows that the user has chosen to leave the column out.
      const auto is_settled = [&](const catalog::Publication* one) {
        return one->sends(*table, column) || !one->declared_for(*table).column_list.empty();
      };
      if (column.generated == '\0' || !survey.is_wanted(*table)) continue;
      const auto senders = survey.senders(*table);
      if (!senders.empty() && std::ranges::none_of(senders, is_settled) &&
          !survey.lineage(*table).hides(survey.filter(), column) &&
          !survey.lineage(*table).derives_from_mask(survey.filter(), column))
        lacking.push_back(fmt::format("{}.{}", survey.name(*table), column.name));
    }
  }
  if (lacking.empty() || survey.filter().copies_definitions) return std::nullopt;
  return Finding{
      Finding::Level::advice, "generated_columns",
      "the output lacks these generated columns: " + name_some(lacking),
      fmt::format("{} If you do not need them, say so with --exclude-column.",
                  survey.server_version() >= since::published_generated_columns
                      ? "The publication sends stored ones with publish_generated_columns = stored."
                      : "Publications can send them only from PostgreSQL 18.")};
}

}  // namespace

std::optional<Finding> find_unpublished_children(const Survey& survey) {
  TableList children;
  for (const catalog::Relation* table : survey.tables()) {
    const auto excepts = [&](const catalog::Publication& one) {
      return one.excepted.contains(table->oid);
    };
    if (has_fed_base(survey, *table) && !is_published(survey, *table) &&
        std::ranges::none_of(survey.publications(), excepts) && survey.is_wanted(*table))
      children.push_back(table);
  }
  if (children.empty()) return std::nullopt;
  return Finding{
      survey.filter().is_strict ? Finding::Level::critical : Finding::Level::warning, "inheritance",
      "the output lacks the rows of these tables, which inherit from a published table "
      "but are not published: " +
          survey.names(children),
      "Give each a replica identity, and add it with ALTER PUBLICATION ... ADD TABLE. If "
      "you do not need its rows, say so with --exclude-table."};
}

Findings examine_omissions(const Survey& survey) {
  Findings findings;
  for (const auto& finding : {find_unpublished_children(survey), find_unlogged_children(survey),
                              find_generated_columns(survey)}) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

void watch_for_omissions(const std::stop_token& stop, const Parameters& parameters,
                         const Publications& names, const change::FilterSettings& filter,
                         Findings& known) {
  Waiter waiter{stop};
  for (std::string examined; !waiter.stop_requested();) {
    try {
      waiter.await({.deadline = Clock::now() + timeouts::scaled(timeouts::between_looks)});
      // The connection is not kept, because a smart shutdown waits for every ordinary connection.
      Connection connection = open_helper_connection(parameters, waiter);
      const std::string digest = read_digest(connection);
      if (digest == examined) continue;
      connection.use_server_encoding();
      Findings found = examine_omissions({connection, names, filter});
      for (const Finding& finding : found) {
        if (std::ranges::count(known, finding.message, &Finding::message) == 0)
          log::write(log::Level::warning, finding.message, finding.hint);
      }
      known = std::move(found);
      examined = digest;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) return;
      log::debug("could not examine the publications: {}", printable(error.what()));
    }
  }
}

}  // namespace walcat::pg
