#include "walcat/catalog/column_match.hpp"

#include <algorithm>

namespace walcat::catalog {
namespace {

using Matches = std::vector<std::vector<const Column*>>;

/// Matches the stream's columns with the table's by their order. Columns keep their order, and new
/// ones come last. So the stream has the columns that the table had at some time, except for those
/// that were dropped by then or are not sent.
class ColumnAlignment {
 public:
  enum class Doubt : std::uint8_t { none, may_lack_any, of_all_names };

  ColumnAlignment(const StreamColumns& stream, const Relation& table, const Catalog& catalog,
                  Doubt doubt)
      : names_(stream.names),
        columns_(table.columns),
        may_lack_any_(doubt != Doubt::none || !stream.has_all || table.has_column_list) {
    if (const History* history = catalog.history(table.oid))
      existing_ = catalog.columns_by_now(*history);
    for (const Column& column : columns_)
      is_past_.push_back(doubt != Doubt::of_all_names && catalog.is_past(column.altered_by()));
  }

  /// Empty if the two lists cannot be aligned.
  Matches matches() const {
    const Grid ends = find_ends();
    Matches found(names_.size());
    // reached[i] is true if the table's column i can follow the stream's columns matched so far.
    std::vector<bool> reached(columns_.size() + 1);
    reached[0] = true;
    for (std::size_t name = 0; name < names_.size(); ++name) {
      std::vector<bool> next(reached.size());
      for (std::size_t column = 0; column < columns_.size(); ++column) {
        if (!reached[column]) continue;
        if (may_be_passed_over(column)) reached[column + 1] = true;
        next[column + 1] = fits(name, column) && ends[name + 1][column + 1];
        if (next[column + 1]) found[name].push_back(&columns_[column]);
      }
      reached = std::move(next);
    }
    return ends[0][0] ? found : Matches{};
  }

 private:
  using Grid = std::vector<std::vector<bool>>;

  bool fits(std::size_t name, std::size_t column) const {
    return !is_past_[column] || columns_[column].name == names_[name];
  }

  bool may_be_passed_over(std::size_t column) const {
    return may_lack_any_ || columns_[column].is_dropped || columns_[column].generated != '\0';
  }

  /// ends[n][c] is true if the stream's columns from n on can match the table's from c on.
  Grid find_ends() const {
    Grid ends(names_.size() + 1, std::vector<bool>(columns_.size() + 1));
    ends.back().back() = true;
    for (std::size_t column = columns_.size(); column-- > 0;) {
      const bool may_be_absent =
          may_be_passed_over(column) || (!is_past_[column] && column >= existing_);
      ends.back()[column] = may_be_absent && ends.back()[column + 1];
      for (std::size_t name = 0; name < names_.size(); ++name) {
        ends[name][column] = (fits(name, column) && ends[name + 1][column + 1]) ||
                             (may_be_passed_over(column) && ends[name][column + 1]);
      }
    }
    return ends;
  }

  const std::vector<std::string_view>& names_;
  const std::vector<Column>& columns_;
  bool may_lack_any_;
  std::size_t existing_ = 0;
  std::vector<bool> is_past_;
};

}  // namespace

Matches match_columns(const StreamColumns& stream, const Relation& table, const Catalog& catalog) {
  using enum ColumnAlignment::Doubt;
  Matches found;
  // Relax the assumptions until the lists align. A column list may have been removed since the
  // change. And after WAL replay, a column that was renamed in the transaction that created it
  // looks as if it had never been altered.
  for (const auto doubt : {none, may_lack_any, of_all_names}) {
    if (found.empty()) found = ColumnAlignment{stream, table, catalog, doubt}.matches();
  }
  found.resize(stream.names.size());
  for (std::size_t index = 0; index < found.size(); ++index) {
    std::vector<const Column*>& columns = found[index];
    const auto has_name = [&](const Column* column) { return column->name == stream.names[index]; };
    std::ranges::stable_partition(columns, has_name);
    if (!columns.empty()) continue;
    if (const Column* named = table.column(std::string{stream.names[index]}))
      columns.push_back(named);
  }
  return found;
}

std::vector<std::set<std::string>> earlier_names(const StreamColumns& stream, const History& gone) {
  std::vector<const Column*> known;
  for (const Column& column : gone.latest().live_columns()) {
    const bool is_sent = std::ranges::count(stream.names, column.name) > 0;
    if (column.generated == '\0' || is_sent) known.push_back(&column);
  }
  const auto has_stayed = [&](std::size_t place) {
    return place < known.size() && place < stream.names.size() &&
           known[place]->name == stream.names[place];
  };
  std::vector<std::set<std::string>> names(stream.names.size());
  for (std::size_t index = 0; index < names.size(); ++index) {
    const bool is_known = std::ranges::count(known, stream.names[index], &Column::name) > 0;
    for (std::size_t place = 0; place < known.size(); ++place) {
      // A known column that is no longer at its index may have been renamed, and may have moved to
      // a lower index after a drop. If the name at that index is unchanged, only an equal type
      // suggests that the column has taken the name over.
      const bool may_be_it =
          stream.has_all ? place >= index && !has_stayed(place) &&
                               (!has_stayed(index) || (stream.types[index] != 0 &&
                                                       stream.types[index] == known[place]->type))
                         : !is_known;
      if (may_be_it || known[place]->name == stream.names[index])
        names[index].merge(gone.names_of(known[place]->number));
    }
  }
  return names;
}

}  // namespace walcat::catalog
