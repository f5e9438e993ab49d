#include "walcat/target/family.hpp"

#include <algorithm>

namespace walcat::target {
namespace {

/// Whether `whole` has each of the columns, with the same type.
bool has_columns_of(const Definition& whole, const Definition& part) {
  return std::ranges::all_of(part.columns, [&](const Column& column) {
    const Column* const found = whole.column(column.name);
    return found != nullptr && found->type == column.type;
  });
}

void apply_to_relative(const Alteration& alteration, Definition& relative) {
  std::erase_if(relative.columns, [&](const Column& column) {
    return std::ranges::count(alteration.dropped, column.name, &Column::name) > 0;
  });
  for (Column& column : relative.columns) {
    const auto renamed = std::ranges::find(alteration.renamed, column.name,
                                           [](const auto& change) { return change.before.name; });
    if (renamed != alteration.renamed.end()) column.name = renamed->after.name;
    for (const auto& [before, after] : alteration.retyped) {
      if (after.name != column.name) continue;
      column.type = after.type;
      column.base_type = after.base_type;
      column.properties.doubt_expression();
    }
    if (std::ranges::count(alteration.nullable, column.name, &Column::name) > 0)
      column.properties.not_null = false;
  }
}

}  // namespace

std::vector<Name> Families::below(const Name& ancestor) const {
  std::vector<Name> names;
  for (const auto& [name, record] : records_.all()) {
    if (record.table->is_below(ancestor)) names.push_back(name);
  }
  return names;
}

bool Families::is_ancestor(const Name& name) {
  if (!ancestors_) {
    ancestors_.emplace();
    for (const auto& [member, record] : records_.all()) {
      for (const Definition::Ancestor& ancestor : record.table->ancestors)
        ancestors_->insert(ancestor.name);
    }
  }
  return ancestors_->contains(name);
}

bool Families::follow(const Definition& before, const Definition& now) {
  if (before.attached_by == now.attached_by && before.ancestors == now.ancestors) return false;
  if (before.attached_by != 0 && before.attached_by != now.attached_by) database_.detach(now.name);
  for (const auto& [oid, old_name, attached_by] : before.ancestors) {
    const auto same = std::ranges::find(now.ancestors, oid, &Definition::Ancestor::oid);
    if (same == now.ancestors.end()) continue;
    if (same->name != old_name && records_.find(old_name) == nullptr &&
        database_.exists(old_name) && !database_.exists(same->name))
      database_.rename(old_name, same->name);
    if (attached_by != 0 && attached_by != same->attached_by) detach(same->name);
  }
  release(before);
  return !now.ancestors.empty();
}

void Families::release(const Definition& table) {
  Definition::Ancestor child{.oid = table.oid, .name = table.name};
  for (const Definition::Ancestor& parent : table.ancestors) {
    const auto [today, is_new] = partitions_.try_emplace(parent.oid);
    if (is_new) today->second = source_.read_partitions(parent.oid);
    // An ancestor's name may have passed to a table of the feed.
    const bool is_other = child.name != table.name && records_.find(child.name) != nullptr;
    if (!is_other && !today->second.contains(child.oid)) detach(child.name);
    child = parent;
  }
}

// The name may have passed to a table that the source has attached, so its partitions look again.
void Families::detach(const Name& name) {
  if (!database_.detach(name)) return;
  for (const Name& member : below(name)) {
    TableRecord record = *records_.find(member);
    record.lacks_parent = true;
    touch(*record.table);
    records_.set(member, std::move(record));
  }
}

void Families::share(const Alteration& alteration) {
  const Definition& table = alteration.altered;
  if (table.ancestors.empty() || (alteration.dropped.empty() && alteration.renamed.empty() &&
                                  alteration.retyped.empty() && alteration.nullable.empty()))
    return;
  for (const Name& name : database_.relatives_of(table.name)) {
    const TableRecord* const found = records_.find(name);
    if (found == nullptr) continue;
    TableRecord record = *found;
    auto relative = std::make_shared<Definition>(*record.table);
    apply_to_relative(alteration, *relative);
    record.table = std::move(relative);
    records_.set(name, std::move(record));
  }
}

void Families::touch(const Definition& table) {
  if (!table.ancestors.empty()) touched_roots_.insert(table.ancestors.back().name);
}

// A publication or a filter may leave some of a member's columns out.
bool Families::agree(const std::vector<Name>& members) const {
  const Definition* widest = nullptr;
  for (const Name& name : members) {
    const TableRecord& record = *records_.find(name);
    if (record.state == TableRecord::State::stale) return false;
    if (!record.is_live() || (widest != nullptr && has_columns_of(*widest, *record.table)))
      continue;
    if (widest != nullptr && !has_columns_of(*record.table, *widest)) return false;
    widest = record.table.get();
  }
  return true;
}

void Families::attach_all() {
  for (const Name& root : std::exchange(touched_roots_, {})) {
    const std::vector<Name> members = below(root);
    const auto waits = [&](const Name& name) {
      return records_.find(name)->is_live() && records_.find(name)->lacks_parent;
    };
    if (std::ranges::none_of(members, waits)) continue;
    for (const Name& name : members) {
      if (const TableRecord record = *records_.find(name); record.state == TableRecord::State::kept)
        release(*record.table);
    }
    const bool has_model = std::ranges::any_of(
        members, [&](const Name& name) { return records_.find(name)->is_live() && !waits(name); });
    Fitting fitting = Fitting::none;
    if (agree(members)) fitting = has_model ? Fitting::to_root : Fitting::to_partition;
    for (const Name& name : members) {
      if (!waits(name)) continue;
      TableRecord record = *records_.find(name);
      record.lacks_parent = false;
      database_.attach(*record.table, fitting);
      records_.set(name, std::move(record));
    }
  }
}

}  // namespace walcat::target
