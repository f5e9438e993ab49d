#include "walcat/change/column_filter.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

namespace walcat::change {

void ColumnFilter::apply(std::vector<Column>& columns) const {
  std::vector<const Column*> masked;
  for (Column& column : columns) {
    hide(column);
    if (!column.hidden && mask(column)) masked.push_back(&column);
  }
  for (Column& column : columns) {
    if (!column.hidden && !column.mask && !filter_.masks.empty()) hide_if_derived(column, masked);
  }
}

ColumnFilter::Match ColumnFilter::match(const PatternSet& guard, const Column& column) const {
  if (guard.empty() || lineage_.keeps(filter_, guard, column.name)) return Match::none;
  const auto matches = [&](const std::string& name) {
    return lineage_.guarding(guard, name) != nullptr;
  };
  const auto matches_surely = [&](const std::string& name) {
    return matches(name) && lineage_.guarding(guard, name)->is_sure;
  };
  if (matches_surely(column.name)) {
    const bool has_ended =
        lineage_.guarding(guard, column.name)->when == Lineage::Entry::When::earlier;
    return has_ended ? Match::former_table : Match::name;
  }
  const std::set<std::string>& likely = names_.likely[column.index];
  if (std::ranges::any_of(likely, matches_surely)) return Match::former_name;
  if (std::ranges::any_of(likely, matches) ||
      (!names_.possible.empty() && std::ranges::any_of(names_.possible[column.index], matches)))
    return Match::doubt;
  const auto has_its_name = [&](const Pattern& one) {
    return one.parts().back().matches(column.name);
  };
  return is_open_ && std::ranges::any_of(guard, has_its_name) ? Match::open_table : Match::none;
}

void ColumnFilter::report(Match match, const Column& column, const char* effect,
                          const char* option) const {
  const auto warn = [&](const char* what_matches) {
    context_.warnings.warn(
        fmt::format("{} is {}, because {} matches {}; to have it, name it in --keep-column",
                    column_subject(table_, column), effect, option, what_matches));
  };
  if (match == Match::former_table) warn("a name or a parent that its table may have had");
  if (match == Match::former_name) warn("another name that it has had");
  if (match == Match::doubt) doubt(column, effect);
  if (match == Match::open_table) warn("its name, and the table has since been dropped or moved");
}

void ColumnFilter::doubt(const Column& column, const char* effect) const {
  context_.warnings.doubt(
      fmt::format("cannot tell which patterns applied to {} when it was changed",
                  column_subject(table_, column)),
      fmt::format("the column is {}", effect));
}

void ColumnFilter::hide(Column& column) const {
  const Lineage::Entry* const allowing = lineage_.selecting(filter_.columns, column.name);
  const bool is_left_out = !filter_.columns.empty() && allowing == nullptr;
  const Match found = match(filter_.excluded_columns, column);
  const bool is_by_own_name = found == Match::name || found == Match::former_table;
  column.excluded = is_left_out ? is_by_own_name : found != Match::none;
  column.hidden = column.excluded || is_left_out;
  if (column.excluded) report(found, column, "hidden", "--exclude-column");
  if (!column.hidden && allowing != nullptr && !allowing->is_sure &&
      !lineage_.keeps(filter_, filter_.excluded_columns, column.name))
    doubt(column, "shown");
}

bool ColumnFilter::mask(Column& column) const {
  for (const Mask& mask : filter_.masks | std::views::reverse) {
    const Match found = match(mask.columns, column);
    if (found == Match::none) continue;

    const catalog::Column* const known = column.in_catalog;
    ColumnMask::Column facts{context_.type_of(column), column.type_modifier,
                             known != nullptr && known->not_null};
    // Only pgoutput tells the modifier.
    if (column.type_oid == 0 && known != nullptr && facts.type != nullptr &&
        known->type == facts.type->oid) {
      facts.modifier = known->type_modifier;
      facts.type = context_.catalog().type(known->type, known->type_modifier);
    }
    auto fitted = std::make_shared<ColumnMask>(mask, filter_.mask_key, facts, context_.catalog(),
                                               *context_.spell);
    if (fitted->misfit().empty()) {
      report(found, column, "masked", "--mask");
      column.mask = std::move(fitted);
    } else if (found != Match::doubt && found != Match::open_table && facts.type != nullptr) {
      throw misfit_error(*fitted, column_subject(table_, column), fitted->misfit());
    } else {
      // The mask may be meant for another column, or the column's type is gone.
      doubt(column, "hidden");
      column.hidden = column.excluded = true;
    }
    return true;
  }
  return false;
}

bool ColumnFilter::may_be_generated_unseen(const Column& column) const {
  const bool is_seen =
      column.in_catalog != nullptr &&
      (!column.in_catalog->is_dropped || !lineage_.names_of(*column.in_catalog).empty());
  // Only pgoutput sends OIDs, and only it leaves generated columns out.
  return !is_seen &&
         (table_.oid == 0 || std::ranges::any_of(*context_.catalog().publications(),
                                                 &catalog::Publication::stored_generated));
}

bool ColumnFilter::may_be(const Column& column, const catalog::Column& known) const {
  return column.number() == known.number ||
         (!names_.possible.empty() && names_.possible[column.index].contains(known.name));
}

// The stream may show a masked name that the catalog has never seen.
bool ColumnFilter::is_derived(const Column& column,
                              const std::vector<const Column*>& masked) const {
  const auto is_masked = [&](const catalog::Column* input) {
    return lineage_.mask_of(filter_, *input) != nullptr ||
           std::ranges::any_of(masked, [&](const Column* one) { return may_be(*one, *input); });
  };
  return column.in_catalog != nullptr &&
         std::ranges::any_of(table_.relation->columns, [&](const catalog::Column& known) {
           return may_be(column, known) &&
                  std::ranges::any_of(lineage_.inputs_of(known), is_masked);
         });
}

void ColumnFilter::hide_if_derived(Column& column, const std::vector<const Column*>& masked) const {
  if (lineage_.selecting(filter_.kept_columns, column.name) != nullptr) return;
  if (!masked.empty() && may_be_generated_unseen(column)) {
    context_.warnings.doubt(fmt::format("cannot tell whether {} was computed from a masked column",
                                        column_subject(table_, column)),
                            "the column is hidden");
    column.hidden = true;
    return;
  }
  if (!is_derived(column, masked)) return;
  column.hidden = true;
  if (filter_.copies_definitions && column.in_catalog->generated != '\0') return;
  context_.warnings.warn(fmt::format(
      "{} is hidden, because it is computed from a masked column; to have it, mask it too",
      column_subject(table_, column)));
}

Error misfit_error(const ColumnMask& mask, const std::string& subject, std::string_view why) {
  return {ErrorKind::refused,
          printable(fmt::format("the mask \"{}\" does not fit {}: {}", mask.how(), subject, why)),
          "Give the column another mask in a later --mask, or leave it out with --exclude-column."};
}

void require_distinct_keys(const Table& table) {
  for (const Column& column : table.columns) {
    const bool identifies =
        column.in_key || column.in_primary_key || (column.in_identity && !table.full_identity);
    if (column.mask && identifies && !column.mask->collision().empty())
      throw misfit_error(*column.mask, column_subject(table, column),
                         "it is in the key, and " + column.mask->collision());
  }
}

}  // namespace walcat::change
