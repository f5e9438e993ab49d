#include "walcat/source/backfill/scanned_catalog.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/crc.hpp"
#include "walcat/pg/catalog/catalog_query.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::source::backfill {
namespace {

using change::CatalogColumn;
using change::Oid;
using change::Xid;
using snapshot::Selected;

// ATTACH PARTITION writes the rows of all columns anew, but not that of a system column. Replaying
// WAL can reset cmin to 0. Then it helps that CREATE TABLE puts the columns just before that row.
constexpr const char* storage_query = R"(
  SELECT c.oid, c.relfilenode, c.xmin, greatest(c.reltuples, 0)::int8 AS rows, up.xmin AS attached_by,
         c.relispartition AND EXISTS (
           SELECT FROM pg_attribute a JOIN pg_attribute born USING (attrelid)
           WHERE attrelid = c.oid AND a.attnum > 0 AND born.attnum = -1
             AND a.xmin = up.xmin AND a.xmin = born.xmin AND a.cmin = born.cmin
             AND (NOT a.cmin = '0' OR a.ctid < born.ctid
                  AND ((a.ctid::text::point)[0] = (born.ctid::text::point)[0] OR (born.ctid::text::point)[1] = 1
                       OR NOT (up.cmin = '0' OR pg_is_in_recovery())))) AS is_born_partition,
         (SELECT d.xmin FROM pg_depend d WHERE (d.classid, d.objid, d.objsubid) = (c.tableoid, c.oid, 0)
            AND d.refclassid = 'pg_namespace'::regclass LIMIT 1) AS moved_by,
         ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND atthasmissing) AS filled,
         {} AS digest
  FROM pg_class c LEFT JOIN pg_inherits up ON up.inhrelid = c.oid AND c.relispartition
  WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p')";

// The index of the key that the output has. A deferrable key does not identify a row in the stream.
// A query can name an operator or a collation only if the role may use its schema.
constexpr const char* indexes_query = R"(
  SELECT c.oid, a.attname, a.attcollation, nullif(a.attcollation, 0)::regcollation AS collation,
         p.oprnamespace::regnamespace AS operator_schema
  FROM pg_class c
  JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
    AND CASE c.relreplident WHEN 'i' THEN i.indisreplident WHEN 'n' THEN false ELSE i.indisprimary END
  CROSS JOIN generate_series(0, i.indnkeyatts - 1) place
  JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.oid, i.indkey[place])
  LEFT JOIN pg_opclass k ON k.oid = i.indclass[place] AND k.opcdefault
    AND i.indcollation[place] = a.attcollation AND i.indoption[place] = 0
  LEFT JOIN pg_amop o ON (o.amopfamily, o.amoplefttype, o.amoprighttype, o.amopstrategy)
                       = (k.opcfamily, k.opcintype, k.opcintype, 5)
  LEFT JOIN pg_operator p ON p.oid = o.amopopr AND p.oprname = '>'
    AND has_schema_privilege(p.oprnamespace, 'USAGE')
    AND NOT EXISTS (SELECT FROM pg_collation WHERE oid = a.attcollation
                    AND NOT has_schema_privilege(collnamespace, 'USAGE'))
  WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p')
  ORDER BY c.oid, place)";

/// The stream has a change's old key only if the partition logs those columns.
bool logs_columns(const change::CatalogTable& partition,
                  const std::vector<const CatalogColumn*>& key) {
  if (partition.partitioned || partition.identity == 'f' || partition.identity == 'n') return true;
  return std::ranges::all_of(key, [&](const CatalogColumn* column) {
    const auto own = std::ranges::find(partition.columns, column->name, &CatalogColumn::name);
    return own != partition.columns.end() && own->in_identity;
  });
}

}  // namespace

std::vector<const pg::UserTable*> members_of(const Selected& selected) {
  std::vector<const pg::UserTable*> members = selected.partitions;
  members.push_back(selected.table);
  return members;
}

ScannedCatalog::ScannedCatalog(pg::Connection& connection, const snapshot::Scope& scope)
    : connection_(connection),
      scope_(scope),
      encoding_(connection.server_encoding()),
      selection_(connection, scope),
      update_(pg::read_catalog(connection, {.needs = {.types = true}})) {
  for (const change::CatalogTable& table : update_.tables) tables_[table.oid] = &table;
  read_storage();
  read_indexes();
  const pg::Result labels =
      connection.query("SELECT oid, enumtypid, enumlabel FROM pg_enum", "read the enums");
  for (int row = 0; row < labels.rows(); ++row)
    labels_[labels.oid("enumtypid", row)][labels.oid("oid", row)] = labels.value("enumlabel", row);
}

void ScannedCatalog::read_storage() {
  const pg::Result rows = connection_.query(fmt::format(storage_query, columns_digest_sql("c.oid")),
                                            "read the tables' files");
  for (int row = 0; row < rows.rows(); ++row) {
    const std::vector<std::string> filled =
        value::split_array(encoding_.to_utf8(rows.value("filled", row)));
    storage_[rows.oid("oid", row)] = {
        .file = rows.oid("relfilenode", row),
        .written_by = rows.xid("xmin", row),
        .attached_by = rows.xid("attached_by", row),
        .is_born_partition = rows.is_true("is_born_partition", row),
        .moved_by = rows.xid("moved_by", row),
        .estimated_rows = rows.number<std::uint64_t>("rows", row).value_or(0),
        .filled_columns = {filled.begin(), filled.end()},
        .columns_digest = rows.value("digest", row)};
  }
}

void ScannedCatalog::read_indexes() {
  const pg::Result rows = connection_.query(indexes_query, "read the keys");
  for (int row = 0; row < rows.rows(); ++row) {
    indexes_[rows.oid("oid", row)].push_back(
        {encoding_.to_utf8(rows.value("attname", row)), rows.oid("attcollation", row),
         rows.value("collation", row), rows.value("operator_schema", row)});
  }
}

Fingerprint ScannedCatalog::fingerprint(const Selected& selected) const {
  Fingerprint made{.oid = selected.table->oid};
  for (const CatalogColumn& column : table(made.oid).columns) {
    made.last_column = column.number;
    if (!is_shown(column, selected)) continue;
    TypeNames names;
    add_names(column.type_oid, names);
    const Oid last_label = names.labels.empty() ? 0 : names.labels.rbegin()->first;
    // The catalog's 0 for a column that is as it was created does not survive a replay of WAL.
    const Xid writer = column.changed_by != 0 ? column.changed_by : table(made.oid).created_by;
    made.columns.push_back({column.number, column.name, column.type_oid, writer,
                            type_crc(column.type_oid, last_label), last_label,
                            labels_of(column.type_oid)});
    if (const auto index = indexes_.find(made.oid);
        index != indexes_.end() &&
        std::ranges::count(index->second, column.name, &IndexColumn::name) > 0)
      made.key_columns.insert(column.number);
  }
  for (const pg::UserTable* member : members_of(selected)) {
    const Storage& stored = storage(member->oid);
    made.members[member->oid] = {stored.file, member != selected.table ? stored.attached_by : 0};
  }
  for (auto& [membership, since] : memberships(selected))
    made.memberships.insert(std::move(membership));
  made.has_row_filter =
      std::ranges::all_of(selected.publications, [&](const pg::Publication* publication) {
        const auto* member = publication->restriction_of(*selected.table);
        return member != nullptr && member->has_row_filter;
      });
  const std::vector<const CatalogColumn*> key = usable_key(selected);
  for (std::size_t place = 0; place < key.size(); ++place) {
    made.key += fmt::format("{} {} {},", key[place]->number, key[place]->type_oid,
                            indexes_.at(made.oid)[place].collation);
  }
  // Partitions that are read one by one come in another order than through their root.
  if (!key.empty() && selected.table->partitioned && selected.is_direct) made.key += "by partition";
  return made;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the type
void ScannedCatalog::add_names(Oid type, TypeNames& names) const {
  const auto found =
      type >= value::first_own_oid ? update_.types.find({type, -1}) : update_.types.end();
  if (found == update_.types.end()) return;
  if (const auto labels = labels_.find(type); labels != labels_.end())
    names.labels.insert(labels->second.begin(), labels->second.end());
  if (const auto& base = found->second.base) add_names(base->oid, names);
  add_names(found->second.element, names);
  for (const CatalogColumn& field : found->second.fields) {
    names.fields += fmt::format("{} {},", field.name_bytes, field.type_oid);
    add_names(field.type_oid, names);
  }
}

const change::CatalogType& ScannedCatalog::without_domains(Oid type) const {
  const change::CatalogType* found = &update_.types.at({type, -1});
  while (const auto& base = found->base) found = &update_.types.at({base->oid, -1});
  return *found;
}

std::set<std::string> ScannedCatalog::labels_of(Oid type) const {
  if (!update_.types.contains({type, -1})) return {};
  std::set<std::string> texts;
  if (const auto labels = labels_.find(without_domains(type).own.oid); labels != labels_.end()) {
    for (const auto& [oid, label] : labels->second) texts.insert(encoding_.to_utf8(label));
  }
  return texts;
}

std::uint32_t ScannedCatalog::type_crc(Oid type, Oid last_label) const {
  TypeNames names;
  add_names(type, names);
  for (const auto& [oid, label] : names.labels) {
    if (oid <= last_label) names.fields += fmt::format("{} {},", oid, label);
  }
  return extend_crc(0, names.fields);
}

bool ScannedCatalog::is_shown(const CatalogColumn& column, const Selected& selected) const {
  return is_streamed(column, selected, scope_) &&
         !selected.table->lineage.hides(scope_.filter, column.name);
}

std::vector<const CatalogColumn*> ScannedCatalog::usable_key(const Selected& selected) const {
  const auto index = indexes_.find(selected.table->oid);
  if (index == indexes_.end()) return {};
  const std::vector<CatalogColumn>& columns = table(selected.table->oid).columns;
  std::vector<const CatalogColumn*> key;
  for (const IndexColumn& indexed : index->second) {
    const auto column = std::ranges::find(columns, indexed.name, &CatalogColumn::name);
    if (indexed.operator_schema.empty() || column == columns.end() || !is_shown(*column, selected))
      return {};
    key.push_back(&*column);
  }
  const bool is_logged = std::ranges::all_of(
      selected.partitions,
      [&](const pg::UserTable* partition) { return logs_columns(table(partition->oid), key); });
  return is_logged ? key : std::vector<const CatalogColumn*>{};
}

// Each is named by the rows of the catalog that make it, and comes with the last of their writers.
std::vector<std::pair<std::string, Xid>> ScannedCatalog::memberships(
    const Selected& selected) const {
  std::vector<std::pair<std::string, Xid>> all;
  for (const pg::Publication* publication : selected.publications) {
    const auto add = [&](Oid entry, std::initializer_list<Xid> writers) {
      all.emplace_back(
          fmt::format("{}/{}/{}", publication->written_by, entry, fmt::join(writers, "/")),
          std::max(writers, change::precedes));
    };
    if (publication->all_tables) add(0, {publication->written_by});
    std::vector<Oid> lineage = selected.table->ancestors;
    lineage.insert(lineage.begin(), selected.table->oid);
    Xid attached_by = publication->written_by;
    for (const Oid oid : lineage) {
      if (const auto named = publication->members.find(oid); named != publication->members.end())
        add(named->second.oid, {named->second.added_by, attached_by});
      const auto schema = publication->schemas.find(selection_.by_oid.at(oid)->name.schema);
      if (schema != publication->schemas.end())
        add(schema->second.oid, {schema->second.added_by, attached_by, storage(oid).moved_by});
      attached_by = std::max(attached_by, storage(oid).attached_by, change::precedes);
    }
  }
  return all;
}

bool ScannedCatalog::is_unchanged_since(const Selected& selected, Xid xid) const {
  if (xid == 0) {
    const pg::Publication* const oldest =
        std::ranges::min(selected.publications, change::precedes, &pg::Publication::written_by);
    // A publication that is younger than a member has been altered, which hides when it was
    // created.
    const auto is_older = [&](const auto& member) {
      return change::precedes(member.second.added_by, oldest->written_by);
    };
    if (std::ranges::any_of(oldest->members, is_older) ||
        std::ranges::any_of(oldest->schemas, is_older))
      return false;
    xid = oldest->written_by + 1;
  }
  const auto is_earlier = [&](Xid ddl) { return ddl == 0 || change::precedes(ddl, xid); };
  const change::CatalogTable& root = table(selected.table->oid);
  const auto is_old_partition = [&](const pg::UserTable* partition) {
    const Storage& stored = storage(partition->oid);
    return (stored.is_born_partition &&
            (stored.file == partition->oid || partition->partitioned)) ||
           (is_earlier(stored.attached_by) && is_earlier(stored.written_by));
  };
  return std::ranges::any_of(memberships(selected), is_earlier,
                             &std::pair<std::string, Xid>::second) &&
         is_earlier(root.definition.named_by) &&
         std::ranges::all_of(root.columns,
                             [&](const CatalogColumn& column) {
                               return column.changed_by == root.created_by ||
                                      is_earlier(column.changed_by);
                             }) &&
         std::ranges::all_of(selected.partitions, is_old_partition);
}

std::vector<CopyPlan> ScannedCatalog::plans(const std::vector<Selected>& tables) const {
  std::vector<CopyPlan> all;
  for (snapshot::Part& part : snapshot::plan(tables, update_, scope_)) {
    const Selected& selected = tables[all.size()];
    const std::vector<const CatalogColumn*> key = usable_key(selected);
    for (change::Column& column : part.table.columns)
      column.in_key = std::ranges::count(key, column.name, &CatalogColumn::name) > 0;
    std::ranges::sort(part.relations, {}, &snapshot::Relation::oid);
    CopyPlan& plan =
        all.emplace_back(CopyPlan{.part = std::move(part),
                                  .root = {*selected.table, selected.conditions},
                                  .columns_digest = storage(selected.table->oid).columns_digest,
                                  .may_read_xmin = selected.is_direct});
    for (const CatalogColumn* column : key) {
      const auto place = std::ranges::count_if(
          key, [&](const CatalogColumn* other) { return other->number < column->number; });
      const IndexColumn& indexed = indexes_.at(plan.root.oid)[plan.key.size()];
      plan.key.push_back({enquote(column->name_bytes, '"'), indexed.collation_in_sql,
                          indexed.operator_schema, static_cast<std::size_t>(place)});
    }
  }
  return all;
}

}  // namespace walcat::source::backfill
