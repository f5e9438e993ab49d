#include "walcat/pg/catalog/survey.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/server_version.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/pg/catalog/catalog_query.hpp"

namespace walcat::pg {

Survey::Survey(Connection& connection, const std::vector<std::string>& publications,
               const change::FilterSettings& filter, const SourceStates& states)
    : own_catalog_(std::make_unique<catalog::Catalog>()),
      catalog_(*own_catalog_),
      filter_(filter),
      encoding_(connection.server_encoding()),
      server_version_(connection.server_version()) {
  change::restore_histories(states, *own_catalog_);
  own_catalog_->apply(CatalogQuery{{.types = !filter.masks.empty(), .publications = publications}}
                          .look(connection)
                          .update);
  list_tables();
}

Survey::Survey(const catalog::Catalog& catalog, const change::FilterSettings& filter,
               Encoding encoding)
    : catalog_(catalog), filter_(filter), encoding_(std::move(encoding)) {
  list_tables();
}

void Survey::list_tables() {
  for (const auto& [oid, history] : catalog_.histories()) {
    if (!history.gone_at && history.latest().is_publishable()) tables_.push_back(&history.latest());
  }
  std::ranges::sort(tables_, {}, &catalog::Relation::name_bytes);
}

IdentityDefect Survey::defect(const catalog::Relation& table) const {
  using enum IdentityDefect;
  const bool is_full = table.identity == 'f';
  const catalog::Key& key = table.identity_key;
  if (!is_full && key.columns.empty()) return missing;
  if (key.is_deferrable) return deferrable;
  const bool has_generated = std::ranges::any_of(table.columns, [&](const catalog::Column& column) {
    return column.generated != '\0' &&
           (is_full || std::ranges::count(key.columns, column.number) > 0);
  });
  return has_generated && server_version_ >= since::published_generated_columns ? generated : none;
}

Defects Survey::defects() const {
  Defects defects;
  for (const catalog::Relation* table : tables_) {
    const IdentityDefect found = defect(*table);
    if (found != IdentityDefect::none && !table->is_partitioned() && is_wanted(*table))
      defects[found].push_back(table);
  }
  return defects;
}

std::string Survey::names(TableList tables) const {
  std::ranges::sort(tables, {}, &catalog::Relation::name_bytes);
  tables.erase(std::ranges::unique(tables).begin(), tables.end());
  std::vector<std::string> all;
  all.reserve(tables.size());
  for (const catalog::Relation* table : tables) all.push_back(name(*table));
  return name_some(all);
}

std::string name_some(std::span<const std::string> names) {
  constexpr std::size_t most = 20;
  if (names.size() <= most) return fmt::to_string(fmt::join(names, ", "));
  return fmt::format("{} and {} more", fmt::join(names.first(most), ", "), names.size() - most);
}

}  // namespace walcat::pg
