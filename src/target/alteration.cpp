#include "walcat/target/alteration.hpp"

#include <algorithm>

#include "walcat/catalog/proofs.hpp"

namespace walcat::target {
namespace {

namespace reason = catalog::reason;

bool has_same_columns(const Definition& a, const Definition& b) {
  // A type that has been dropped has no name.
  const auto is_same = [](const Column& one, const Column& other) {
    return one.name == other.name && one.type_oid == other.type_oid && one.mask == other.mask &&
           (other.type.empty() || one.type == other.type);
  };
  return std::ranges::equal(a.sent_columns(), b.sent_columns(), is_same);
}

// The catalog may have lost an ancestor since the table was described.
bool has_all_ancestors(const Definition& table) {
  return (table.ancestors.empty() ? table.attached_by : table.ancestors.back().attached_by) == 0;
}

// Tables that share their columns follow the same DDL one after another. If a name has passed from
// one column to another, the second table could not tell whether that has been done already.
bool has_lost_numbers(const Definition& before, const Definition& now) {
  const auto has_anothers_name = [&](const Column& column) {
    const Column* const known = before.column(column.name);
    return column.is_sent && known != nullptr && known->number != column.number;
  };
  return before.oid != now.oid || ((before.shares_columns || now.shares_columns) &&
                                   std::ranges::any_of(now.columns, has_anothers_name));
}

class Planner {
 public:
  Planner(const Definition& before, const Definition& now)
      : before_(before),
        now_(now),
        is_current_(now.basis == Definition::Basis::catalog),
        by_name_(has_lost_numbers(before, now)),
        has_new_file_(before.storage.owner == now.storage.owner &&
                      before.storage.file != now.storage.file) {}

  Alteration plan() && {
    // The stream's definition has facts that may not hold yet, so those wait for the catalog's.
    plan_.altered = is_current_ ? now_ : before_;
    plan_.altered.name = now_.name;
    plan_.altered.columns.clear();
    if (!has_all_ancestors(now_)) plan_.altered.ancestors = before_.ancestors;
    if (by_name_) {
      note_stale(before_.oid != now_.oid ? reason::rewritten : reason::column_renamed);
    } else {
      plan_.altered.last_column = std::max(plan_.altered.last_column, before_.last_column);
    }
    for (const Column& column : now_.columns) add(column);
    for (const Column& known : before_.columns) keep_or_drop(known);
    std::ranges::sort(plan_.altered.columns, {}, &Column::number);
    plan_.complete = plan_.altered;
    if (is_current_) plan_properties();
    // A table's first key takes the place of nothing.
    if (!before_.has_key()) plan_.changes_key = false;
    return std::move(plan_);
  }

 private:
  const Column* counterpart(const Column& column, const Definition& other) const {
    const Column* const found = by_name_ ? other.column(column.name) : other.column(column.number);
    // A plain column cannot be made a generated one.
    const auto [old_one, new_one] =
        &other == &before_ ? std::pair{found, &column} : std::pair{&column, found};
    return found != nullptr && (old_one->is_generated || !new_one->is_generated) ? found : nullptr;
  }

  void note_stale(std::string_view why) {
    if (plan_.stale.empty()) plan_.stale = why;
  }

  void add(const Column& column) {
    const Column* const known = counterpart(column, before_);
    if (!is_current_ && !column.is_sent) {
      if (known != nullptr) plan_.altered.columns.push_back(*known);
      return;
    }
    Column& result = plan_.altered.columns.emplace_back(column);
    result.missing_value.reset();
    result.has_known_values = true;
    result.properties = known != nullptr ? known->properties : Column::Properties{};
    plan_.altered.last_column = std::max(plan_.altered.last_column, column.number);
    if (column.in_key != (known != nullptr && known->in_key)) note_new_key();
    if (known != nullptr) {
      compare(*known, column, result);
      return;
    }
    plan_.added.push_back(column);
    // A new file may have got the default of the older rows, which the catalog then forgets.
    if (column.is_sent && (column.number <= before_.last_column || !column.has_known_values ||
                           has_new_file_ || column.type.empty()))
      note_stale(reason::column_added);
  }

  void compare(const Column& known, const Column& column, Column& result) {
    if (known.name != column.name) plan_.renamed.push_back({known, column});
    if (known.is_generated && !column.is_generated) plan_.ungenerated.push_back(column);
    if (known.type != column.type) plan_.retyped.push_back({known, column});
    if (known.properties.not_null && !column.properties.not_null) {
      plan_.nullable.push_back(column);
      result.properties.not_null = false;
    }
    if (!is_current_) result.written_by = known.written_by;
    // The backfill notices a rewrite too, but only after further changes have been applied. VACUUM
    // FULL and TRUNCATE keep the TOAST table.
    const bool is_rewritten =
        has_new_file_ && known.written_by != column.written_by &&
        (now_.storage.toast == 0 || now_.storage.toast != before_.storage.toast);
    if (is_rewritten || !catalog::prints_alike(known.type_oid, column.type_oid) ||
        column.type.empty() || known.is_generated != column.is_generated)
      note_stale(reason::column_changed);
    if (known.mask != column.mask) note_stale(reason::mask_changed);
  }

  void keep_or_drop(const Column& known) {
    if (counterpart(known, now_) != nullptr) return;
    if (!by_name_ && known.number > now_.last_column) {
      plan_.altered.columns.push_back(known);  // The definition is older than the column.
      return;
    }
    plan_.dropped.push_back(known);
    if (known.in_key) note_new_key();
  }

  void note_new_key() {
    plan_.changes_key = true;
    note_stale(reason::key_changed);
  }

  void plan_properties() {
    for (Column& column : plan_.complete.columns) {
      if (const Column* wanted = now_.column(column.number)) column.properties = wanted->properties;
    }
    Definition& altered = plan_.altered;
    const bool keeps_primary_key = altered.primary_key() == now_.primary_key() &&
                                   before_.primary_key().size() == now_.primary_key().size() &&
                                   before_.has_deferrable_key == now_.has_deferrable_key;
    if (!keeps_primary_key) {
      plan_.lost_primary_key = before_.primary_key();
      for (Column& column : altered.columns) column.properties.primary_rank = 0;
    }
    if (plan_.changes_key) {
      for (Column& column : altered.columns) column.in_key = false;
    }
    altered.has_full_identity = before_.has_full_identity;
    altered.stamp = before_.stamp;
  }

  const Definition& before_;
  const Definition& now_;
  bool is_current_;
  bool by_name_;
  bool has_new_file_;
  Alteration plan_;
};

}  // namespace

bool Alteration::only_adds_columns() const {
  Alteration rest = *this;
  rest.added.clear();
  return !added.empty() && rest.empty() && !altered.shares_columns;
}

Alteration plan_alteration(const Definition& before, const Definition& now) {
  using enum Definition::Basis;
  if (now.basis == catalog || now.basis == stream) return Planner{before, now}.plan();
  // No copy can follow for a dropped table, so its last changes are worth applying by name.
  const bool fits = now.basis == gone && before.oid == now.oid && has_same_columns(before, now);
  return {.stale = fits ? "" : reason::column_changed, .altered = before, .complete = before};
}

}  // namespace walcat::target
