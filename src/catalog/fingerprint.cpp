#include "walcat/catalog/fingerprint.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "walcat/base/crc.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::catalog {
namespace {

/// Each membership is spelled with the OIDs and xmins of the catalog rows that establish it.
void add_memberships(const Publication& publication, const Ancestry& ancestry,
                     std::set<std::string>& memberships) {
  const auto add = [&](Oid entry, std::initializer_list<Xid> writers) {
    memberships.insert(
        fmt::format("{}/{}/{}", publication.written_by, entry, fmt::join(writers, "/")));
  };
  if (publication.all_tables) add(0, {publication.written_by});
  // This sum changes if any table on the way up is detached and attached again.
  Xid way_up = publication.written_by;
  for (const Relation* table : ancestry) {
    if (const auto named = publication.tables.find(table->oid); named != publication.tables.end())
      add(named->second.oid, {named->second.written_by, way_up});
    const auto schema = publication.schemas.find(table->schema);
    if (schema != publication.schemas.end())
      add(schema->second.oid, {schema->second.written_by, way_up, table->moved_by});
    way_up += table->attached_by;
  }
}

}  // namespace

std::vector<const Relation*> Source::members() const {
  std::vector found{table.get()};
  for (const auto& partition : partitions) {
    // The partitions of an unlogged table can be logged.
    if (partition->is_publishable() || partition->is_partitioned())
      found.push_back(partition.get());
  }
  return found;
}

const Fingerprint::Column* Fingerprint::column(ColumnNumber number) const {
  const auto found = std::ranges::lower_bound(columns, number, {}, &Column::number);
  return found != columns.end() && found->number == number ? &*found : nullptr;
}

Fingerprint fingerprint_of(const Source& source, const std::map<ColumnNumber, std::uint32_t>& shown,
                           std::set<ColumnNumber> key_columns, const Catalog& catalog) {
  const Relation& table = *source.table;
  Fingerprint made{.oid = table.oid,
                   .named_by = table.named_by,
                   .last_column = static_cast<ColumnNumber>(table.columns.size()),
                   .key_columns = std::move(key_columns)};
  made.columns.reserve(shown.size());
  for (const auto& [number, mask] : shown) {
    const Column& column = *table.column(number);
    const TypeRows type{column.type, catalog};
    made.columns.push_back({number, column.name, column.type, column.written_by,
                            type.crc(type.last_label()), type.last_label(), mask});
  }
  for (const Relation* member : source.members())
    made.members[member->oid] = {member->file, member != &table ? member->attached_by : 0,
                                 member->toast};
  for (const Publication* publication : source.publications)
    add_memberships(*publication, catalog.ancestry(table), made.memberships);
  made.has_row_filter = std::ranges::all_of(source.publications, [&](const Publication* one) {
    return one->restriction_of(table).has_row_filter;
  });
  return made;
}

Fingerprint completed(Fingerprint thin, const Fingerprint& now, Xid horizon,
                      const Catalog& catalog) {
  const Xid end = catalog.last_look().visibility.xmax;
  thin.is_thin = false;
  if (!is_within(now.named_by, horizon, end)) thin.named_by = now.named_by;
  for (Fingerprint::Column& column : thin.columns) {
    const TypeRows type{column.type, catalog};
    if (!type.is_written_within(horizon, end)) column.type_crc = type.crc(column.last_label);
  }
  return thin;
}

// NOLINTNEXTLINE(misc-no-recursion): a type cannot contain itself
void TypeRows::add(Oid type, bool is_in_range, const Catalog& catalog) {
  const DataType* const found = catalog.type(type);
  if (found == nullptr) return;
  names_objects_ =
      names_objects_ || (type < value::first_own_oid &&
                         (found->name.name.starts_with("reg") || found->name.name == "aclitem"));
  // Even an enum without labels has to be watched, because labels can be added.
  if (found->is_enum()) last_label_ = std::max<Oid>(last_label_, 1);
  for (const Label& label : found->labels) {
    if (is_in_range) {
      writers_.push_back(label.written_by);
    } else {
      labels_[label.oid] = &label;
      last_label_ = std::max(last_label_, label.oid);
    }
  }
  if (found->base) add(found->base->first, is_in_range, catalog);
  add(found->element, is_in_range, catalog);
  add(found->subtype, /*is_in_range=*/true, catalog);
  for (const Column& field : found->fields) {
    writers_.push_back(field.written_by);
    add(field.type, is_in_range, catalog);
  }
}

std::uint32_t TypeRows::crc(Oid last_label) const {
  std::string text = fmt::to_string(fmt::join(writers_, ","));
  for (const auto& [oid, label] : labels_) {
    if (oid <= last_label) text += fmt::format(" {}:{}", oid, label->written_by);
  }
  return extend_crc(0, text);
}

std::vector<std::string> TypeRows::labels_after(Oid last_label) const {
  std::vector<std::string> texts;
  for (const auto& [oid, label] : labels_) {
    if (oid > last_label) texts.push_back(label->text);
  }
  return texts;
}

bool TypeRows::is_written_within(Xid first, Xid end) const {
  const auto is_recent = [&](Xid writer) { return is_within(writer, first, end); };
  return std::ranges::any_of(writers_, is_recent) ||
         std::ranges::any_of(labels_ | std::views::values, is_recent, &Label::written_by);
}

// NOLINTBEGIN(misc-no-recursion): a type cannot contain itself
void find_unknown_labels(std::string_view text, Oid type, Oid last_label, const Catalog& catalog,
                         std::vector<std::string>& found) {
  const DataType* const of = type >= value::first_own_oid ? catalog.type(type) : nullptr;
  if (of == nullptr) return;
  const auto look_into = [&](std::optional<std::string_view> part, Oid its_type) {
    if (part) find_unknown_labels(*part, its_type, last_label, catalog, found);
  };
  if (of->base) {
    look_into(text, of->base->first);
  } else if (of->is_enum()) {
    const auto label = std::ranges::find(of->labels, text, &Label::text);
    if (label == of->labels.end() || label->oid > last_label) found.emplace_back(text);
  } else if (const DataType* element = catalog.type(of->element)) {
    value::walk_array(
        text, element->delimiter, [](char) {},
        [&](std::optional<std::string_view> item) { look_into(item, of->element); });
  } else if (of->is_composite()) {
    const std::vector<value::Field> values = value::split_row(text);
    auto next = values.begin();
    for (const Column& field : of->fields) {
      if (!field.is_dropped && next != values.end()) look_into(*next++, field.type);
    }
  }
}
// NOLINTEND(misc-no-recursion)

std::uint32_t stamp_of(Oid table, const Catalog& catalog) {
  const auto relation = catalog.table(table);
  if (!relation) return 1;
  std::vector<std::uint32_t> facts{relation->file, relation->named_by,
                                   relation->primary_key.made_by};
  facts.insert(facts.end(), relation->primary_key.columns.begin(),
               relation->primary_key.columns.end());
  // A sum, because the partitions' order depends on how the catalog was read.
  std::uint32_t partitions = 0;
  for (const auto& partition : catalog.partitions_of(table))
    partitions += partition->oid + partition->file + partition->attached_by;
  facts.push_back(partitions);
  for (const Column& column : relation->live_columns()) {
    const TypeRows type{column.type, catalog};
    if (const std::uint32_t crc = type.crc(type.last_label())) facts.push_back(crc);
  }
  for (const Relation* above : catalog.ancestry(*relation)) {
    facts.push_back(above->attached_by);
    for (const Publication& publication : *catalog.publications()) {
      facts.push_back(publication.written_by);
      if (const auto entry = publication.tables.find(above->oid); entry != publication.tables.end())
        facts.push_back(entry->second.oid);
      if (const auto entry = publication.schemas.find(above->schema);
          entry != publication.schemas.end())
        facts.insert(facts.end(), {entry->second.oid, above->moved_by});
    }
  }
  return extend_crc(0, fmt::to_string(fmt::join(facts, " "))) | 1U;
}

}  // namespace walcat::catalog
