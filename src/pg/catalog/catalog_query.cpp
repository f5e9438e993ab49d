#include "walcat/pg/catalog/catalog_query.hpp"

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/pg/catalog/catalog_sql.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::pg {

using catalog::Oid;

/// Takes one look. It leaves the CatalogQuery unchanged, so that a failure has no effect.
class CatalogQuery::Looker {
 public:
  Looker(const CatalogQuery& query, Connection& connection, const catalog::Request& request)
      : query_(query), connection_(connection), request_(request), types_(request.types) {
    std::set<Oid> rows;
    for (const auto& [type, relation] : query.types_) rows.insert({type.first, relation});
    known_types_ = array_of(rows);
  }

  /// Most looks find nothing, so first check in one round trip, without a transaction. That check
  /// is skipped if the last look found changes, because it would likely double the work.
  void look() {
    const bool needs_transaction = connection_.is_idle();
    const bool has_questions = !types_.empty() || request_.origins || request_.utc_offsets_from;
    const bool expects_nothing = !is_first() && !has_questions && !query_.seen_.has_found_changes;
    if (needs_transaction && expects_nothing && !find_changes("")) return;
    const bool has_changes =
        find_changes(needs_transaction ? "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;" : "");
    seen.has_found_changes = has_changes && !is_first();
    if (!is_first() && seen.tables_digest != query_.seen_.tables_digest) find_dropped();
    describe(needs_transaction ? "; COMMIT" : "");
  }

  catalog::Answer answer;
  Seen seen;

 private:
  static std::string array_of(const std::set<Oid>& oids) {
    return fmt::format("'{{{}}}'::oid[]", fmt::join(oids, ","));
  }

  bool is_first() const { return query_.seen_.snapshot.empty(); }

  /// Appends catalog_sql::ending to the statements, so its result comes last.
  std::vector<Result> run(const std::string& statements, const char* after = "") {
    std::vector<Result> results = connection_.execute_all(
        fmt::format("{}; {}{}", statements, catalog_sql::ending(request_.awaited), after),
        "read the catalog");
    if (!results.back().succeeded())
      throw Error{ErrorKind::server,
                  "could not read the catalog: " + results.back().error_message()};
    answer.cost +=
        std::chrono::microseconds{results.back().number<std::int64_t>("microseconds").value_or(0)};
    return results;
  }

  bool find_changes(const char* before) {
    const std::vector<Result> results =
        run(before + catalog_sql::changes(query_.seen_.snapshot, known_types_,
                                          !query_.needs_.publications.empty(), version_));
    const Result& row = results.front();
    seen = {row.value("snapshot"), row.value("tables_digest"), row.value("publications_digest")};
    answer.update.look = {results.back().lsn("wal_end"), catalog::Visibility::parse(seen.snapshot)};
    answer.update.deleted_entries = row.number<std::uint64_t>("deleted_entries").value_or(0);
    answer.update.is_whole = is_first();
    answer.time =
        catalog::Time{std::chrono::microseconds{row.number<std::int64_t>("now").value_or(0)}};
    answer.awaited_has_no_ddl = results.back().is_true("awaited_has_no_ddl");

    const std::vector<Oid> written = value::split_numbers<Oid>(row.value("written"));
    written_ = {written.begin(), written.end()};
    return !written.empty() || seen.tables_digest != query_.seen_.tables_digest ||
           seen.publications_digest != query_.seen_.publications_digest;
  }

  void find_dropped() {
    const std::vector<Result> results = run(catalog_sql::listing(known_types_));
    const Result& rows = results.front();
    std::map<Oid, std::size_t> tables;
    std::set<Oid> types;
    for (int row = 0; row < rows.rows(); ++row) {
      if (const auto indexes = rows.number<std::size_t>("unique_indexes", row)) {
        tables.emplace(rows.oid("oid", row), *indexes);
      } else {
        types.insert(rows.oid("oid", row));
      }
    }
    for (const auto& [oid, indexes] : query_.tables_) {
      const auto listed = tables.find(oid);
      if (listed == tables.end()) {
        answer.update.dropped_tables.push_back(oid);
      } else if (listed->second != indexes) {
        written_.insert(oid);
      }
    }
    for (const auto& [type, relation] : query_.types_) {
      if (!types.contains(type.first)) answer.update.dropped_types.push_back(type);
    }
  }

  void describe(const char* after) {
    const catalog::Needs& needs = query_.needs_;
    for (const auto& [type, relation] : query_.types_) {
      if (written_.contains(type.first) || written_.contains(relation)) types_.insert(type);
    }
    // The text of a column default can contain a type's name or labels, so read such tables again.
    if (needs.defaults && types_.size() > request_.types.size()) {
      const std::vector<Result> results = run(catalog_sql::with_defaults_of_own_types);
      for (int row = 0; row < results[0].rows(); ++row)
        written_.insert(results[0].oid("attrelid", row));
    }
    const std::string tables = is_first() ? "" : array_of(written_);
    const bool reads_publications = seen.publications_digest != query_.seen_.publications_digest;
    constexpr const char* nothing = "SELECT WHERE false";
    const std::vector<std::string> statements{
        needs.styles != value::Styles::users ? value::set_styles(needs.styles, /*local=*/true)
                                             : nothing,
        catalog_sql::tables(tables, needs.defaults, version_),
        needs.types ? catalog_sql::types(tables, types_, version_) : nothing,
        request_.origins ? "SELECT roname, roident FROM pg_replication_origin" : nothing,
        request_.utc_offsets_from ? catalog_sql::utc_offsets(*request_.utc_offsets_from) : nothing,
        reads_publications ? catalog_sql::publications(version_) : nothing};
    const std::vector<Result> results = run(fmt::to_string(fmt::join(statements, ";")), after);

    const Encoding encoding = connection_.server_encoding();
    catalog::Update& update = answer.update;
    update.tables.reserve(static_cast<std::size_t>(results[1].rows()));
    for (int row = 0; row < results[1].rows(); ++row)
      update.tables.push_back(catalog_sql::table_at(results[1], row, encoding));
    for (int row = 0; row < results[2].rows(); ++row) {
      update.types.emplace(
          catalog::TypeKey{results[2].oid("oid", row),
                           results[2].number<std::int32_t>("modifier", row).value_or(-1)},
          catalog_sql::type_at(results[2], row, encoding));
    }
    for (const catalog::TypeKey& asked : types_) {
      if (!update.types.contains(asked)) update.dropped_types.push_back(asked);
    }
    for (int row = 0; row < results[3].rows(); ++row)
      answer.origins[encoding.to_utf8(results[3].value("roname", row))] =
          results[3].oid("roident", row);
    for (int row = 0; row < results[4].rows(); ++row) {
      const catalog::QuarterHours quarter{
          results[4].number<std::int64_t>("quarter", row).value_or(0)};
      answer.utc_offsets[quarter] =
          std::chrono::seconds{results[4].number<int>("east", row).value_or(0)};
    }
    if (reads_publications)
      catalog_sql::read_publications(std::span{results}.subspan<5, 3>(), needs.publications,
                                     connection_, update);
  }

  const CatalogQuery& query_;
  Connection& connection_;
  int version_ = connection_.server_version();
  const catalog::Request& request_;
  /// An SQL array of the OIDs of the known types and of their typrelids.
  std::string known_types_;
  /// The OIDs of the tables and types whose catalog rows have been written since the last look.
  std::set<Oid> written_;
  /// The types to read besides those of the tables' columns.
  std::set<catalog::TypeKey> types_;
};

catalog::Answer CatalogQuery::look(Connection& connection, const catalog::Request& request) {
  Looker looker{*this, connection, request};
  looker.look();
  seen_ = std::move(looker.seen);
  const catalog::Update& update = looker.answer.update;
  for (const catalog::Relation& table : update.tables) tables_[table.oid] = table.unique_indexes;
  for (const Oid table : update.dropped_tables) tables_.erase(table);
  for (const auto& [key, type] : update.types) {
    if (key.first >= value::first_own_oid) types_[key] = type.relation;
  }
  for (const catalog::TypeKey& type : update.dropped_types) types_.erase(type);
  return std::move(looker.answer);
}

}  // namespace walcat::pg
