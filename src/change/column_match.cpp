#include "walcat/change/column_match.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <string_view>
#include <unordered_map>

namespace walcat::change {
namespace {

using Candidates = std::span<const CatalogColumn* const>;

class ColumnMatcher {
 public:
  ColumnMatcher(const Table& table, const TableHistory& history, const Moment& moment)
      : table_(table),
        moment_(moment),
        may_lack_columns_(!table.has_all_columns || (table.oid != 0 && history.has_column_list)),
        matches_(table.columns.size()),
        is_sure_(table.columns.size()) {
    for (const Column& column : table.columns) places_.emplace(column.name, column.index);
    match_by_name(history);
    match_by_order();
    match_leftovers();
  }

  std::vector<ColumnMatch> take() { return std::move(matches_); }

 private:
  // That is sure for a column that has not been altered since the change.
  void match_by_name(const TableHistory& history) {
    for (const CatalogColumn& column : history.columns) {
      const bool is_newer = moment_.may_precede(column.changed_by, history.columns_seen_at);
      const auto place = column.dropped ? places_.end() : places_.find(column.name);
      if (place != places_.end()) {
        matches_[place->second].likeliest = &column;
        is_sure_[place->second] = !is_newer;
      } else if (column.generated != '\0' && table_.oid != 0) {
        continue;  // pgoutput has left it out.
      }
      // A column that the stream lacks shows that its DDL came later, whatever the IDs suggest.
      const bool is_missed =
          place == places_.end() && column.changed_by != 0 && !column.dropped && !may_lack_columns_;
      if (is_newer || is_missed) open_.push_back(&column);
    }
  }

  // Between two sure matches the columns keep their order, and new ones come last.
  void match_by_order() {
    for (std::size_t begin = 0, end = 0; begin < matches_.size(); begin = end + 1) {
      for (end = begin; end < matches_.size() && !is_sure_[end];) ++end;
      if (begin == end) continue;
      const int after = begin > 0 ? matches_[begin - 1].likeliest->number : 0;
      const int before =
          end < matches_.size() ? matches_[end].likeliest->number : std::numeric_limits<int>::max();
      const auto first = std::ranges::upper_bound(open_, after, {}, &CatalogColumn::number);
      const auto last =
          std::ranges::lower_bound(first, open_.end(), before, {}, &CatalogColumn::number);
      match_run(std::span{table_.columns}.subspan(begin, end - begin), {first, last});
    }
  }

  void match_run(std::span<const Column> run, Candidates candidates) {
    // A column that the change's own transaction has dropped may have gone before the change.
    const auto may_be_absent = [&](const CatalogColumn* column) {
      return may_lack_columns_ || (column->dropped && column->changed_by == moment_.xid);
    };
    const auto slack = std::min(std::ssize(candidates) - std::ssize(run),
                                std::ranges::count_if(candidates, may_be_absent));
    auto next = candidates.begin();
    for (const Column& column : run) {
      const auto named =
          std::ranges::find_if(next, candidates.end(), [&](const CatalogColumn* candidate) {
            return candidate->name == column.name || (!may_lack_columns_ && !candidate->dropped);
          });
      if (named != candidates.end() && (*named)->name == column.name) next = named;
      if (next == candidates.end()) return;
      ColumnMatch& match = matches_[column.index];
      match.likeliest = *next++;
      for (auto other = next; match.likeliest->name != column.name && other != candidates.end() &&
                              other - next < slack;
           ++other) {
        if (!places_.contains((*other)->name)) match.others.push_back(*other);
      }
    }
  }

  // A partition can have its columns in another order than its parent.
  void match_leftovers() {
    for (ColumnMatch& match : matches_) {
      if (match.likeliest != nullptr) continue;
      const auto unused = std::ranges::find_if(open_, [&](const CatalogColumn* column) {
        return std::ranges::count(matches_, column, &ColumnMatch::likeliest) == 0;
      });
      if (unused == open_.end()) return;
      match.likeliest = *unused;
    }
  }

  const Table& table_;
  const Moment& moment_;
  bool may_lack_columns_;
  std::unordered_map<std::string_view, std::size_t> places_;
  std::vector<ColumnMatch> matches_;
  std::vector<bool> is_sure_;
  /// The catalog's columns that may have had another name, in the order of their numbers.
  std::vector<const CatalogColumn*> open_;
};

}  // namespace

std::vector<ColumnMatch> match_columns(const Table& table, const TableHistory& history,
                                       const Moment& moment) {
  return ColumnMatcher{table, history, moment}.take();
}

bool resembles(const Table& table, const TableHistory& other, const Moment& moment) {
  const bool is_younger = other.may_be_younger(moment);
  const auto is_newer = [&](const CatalogColumn& column) {
    return moment.may_precede(column.changed_by, other.columns_seen_at);
  };
  const auto was_there = [&](const CatalogColumn& column) {
    return !column.dropped && column.generated == '\0' && !is_newer(column);
  };
  const bool needs_all = table.has_all_columns && !other.has_column_list && !is_younger;
  const auto least = needs_all ? std::ranges::count_if(other.columns, was_there) : 0;
  if (std::ssize(table.columns) < least || table.columns.size() > other.columns.size())
    return false;

  const std::vector<ColumnMatch> matches = match_columns(table, other, moment);
  const bool all_fit = std::ranges::all_of(table.columns, [&](const Column& column) {
    const CatalogColumn* match = matches[column.index].likeliest;
    if (match == nullptr) return false;
    const auto former = other.former_column_names.find(match->number);
    const bool has_name =
        match->name == column.name ||
        (former != other.former_column_names.end() && former->second.contains(column.name));
    if (is_younger) return has_name;
    return is_newer(*match) ||
           (has_name && (column.type_oid == 0 || column.type_oid == match->type_oid));
  });
  return all_fit && std::ranges::count_if(matches, [&](const ColumnMatch& match) {
                      return was_there(*match.likeliest);
                    }) >= least;
}

}  // namespace walcat::change
