#include "walcat/target/effect.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/encoding.hpp"

namespace walcat::target {
namespace {

bool is_unchanged(Value value) { return value.size == Value::unchanged; }

bool is_whole(Row row) { return std::ranges::none_of(row, is_unchanged); }

/// Hashes and compares rows by the columns that identify them.
class Identity {
 public:
  Identity(const Batch& batch, const Definition& table) : batch_(&batch) {
    const bool has_key = table.has_key();
    for (const Column& column : table.sent_columns()) {
      if (column.in_key || !has_key) places_.push_back(width_);
      ++width_;
    }
  }

  const std::vector<std::size_t>& places() const { return places_; }
  Row row_at(std::uint32_t start) const { return Row{batch_->values}.subspan(start, width_); }

  /// Ascends with the first column, if that has whole numbers. It is only for speed.
  std::uint64_t order_of(Row row) const {
    if (places_.empty()) return 0;
    return parse_number<std::uint64_t>(batch_->text(row[places_.front()]).value_or("")).value_or(0);
  }

  std::size_t operator()(Row row) const {
    std::size_t hash = 0;
    for (const std::size_t place : places_)
      hash = (hash * 31) + std::hash<std::string_view>{}(batch_->text(row[place]).value_or(""));
    return hash;
  }

  bool operator()(Row a, Row b) const {
    return std::ranges::all_of(places_, [&](std::size_t place) {
      return batch_->text(a[place]) == batch_->text(b[place]);
    });
  }

 private:
  const Batch* batch_;
  std::size_t width_ = 0;
  std::vector<std::size_t> places_;
};

class Merger {
 public:
  Merger(const Batch& batch, const Definition& table, Coverage coverage, std::size_t edits)
      : identity_(batch, table),
        has_key_(table.has_key()),
        // A table without a key is copied at one point, so no edit meets a part of it.
        is_partial_(coverage == Coverage::partial && has_key_),
        current_(edits, identity_, identity_),
        effect_{.batch = &batch, .finds_all_rows = !is_partial_} {}

  void add(const Edit& edit) {
    if (edit.op == Edit::Op::truncate) {
      fates_.clear();
      current_.clear();
      effect_.truncates = true;
      return;
    }
    const Row before = identity_.row_at(edit.before);
    const bool adds = !is_partial_ && (edit.op == Edit::Op::insert || edit.op == Edit::Op::read);
    auto known = adds ? Current::node_type{} : current_.extract(before);
    if (!known)
      fates_.push_back(adds ? Fate{} : Fate{.first = before, .order = identity_.order_of(before)});
    const std::size_t index = known ? known.mapped() : fates_.size() - 1;
    std::optional<Row>& last = fates_[index].last;
    if (edit.op == Edit::Op::remove) {
      last.reset();
      return;
    }
    last = filled(identity_.row_at(edit.after), last);
    current_.emplace(*last, index);
  }

  Effect finish() && {
    // Rows with neighbouring keys are often on the same pages.
    const auto found =
        std::ranges::stable_partition(fates_, [](const Fate& fate) { return !fate.first; });
    std::ranges::stable_sort(found, {}, &Fate::order);
    for (const auto& [first, last, order] : fates_) {
      const bool is_replaced = first && last && is_partial_ && is_whole(*last);
      if (first && last && !is_replaced) {
        add_update(*first, *last);
        continue;
      }
      if (first) effect_.deleted.push_back(*first);
      if (last) effect_.inserted.push_back(*last);
    }
    return std::move(effect_);
  }

 private:
  /// One row, as the target has it before the edits and as it is to have it afterwards.
  struct Fate {
    std::optional<Row> first;
    std::optional<Row> last;
    std::uint64_t order = 0;
  };
  using Current = std::unordered_multimap<Row, std::size_t, Identity, Identity>;

  /// The row with its unchanged values taken from an earlier version.
  Row filled(Row row, const std::optional<Row>& earlier) {
    if (!earlier || is_whole(row)) return row;
    std::vector<Value>& merged = effect_.merged_rows.emplace_back(row.begin(), row.end());
    for (std::size_t place = 0; place < merged.size(); ++place) {
      if (is_unchanged(merged[place])) merged[place] = (*earlier)[place];
    }
    return merged;
  }

  void add_update(Row before, Row after) {
    is_set_.clear();
    for (const Value value : after) is_set_.push_back(!is_unchanged(value));
    if (has_key_ && identity_(before, after)) {
      for (const std::size_t place : identity_.places()) is_set_[place] = false;
    }
    Effect::Updates& updates = effect_.updated[is_set_];
    updates.before.push_back(before);
    updates.after.push_back(after);
  }

  Identity identity_;
  bool has_key_;
  bool is_partial_;
  std::vector<Fate> fates_;
  /// For each row as it is so far, the index of its fate.
  Current current_;
  std::vector<bool> is_set_;
  Effect effect_;
};

}  // namespace

Effect merge(const Batch& batch, const Definition& table, std::span<const Edit> edits,
             Coverage coverage) {
  const auto adds = [](const Edit& edit) {
    return edit.op == Edit::Op::insert || edit.op == Edit::Op::read;
  };
  if (coverage == Coverage::exact && std::ranges::all_of(edits, adds)) {
    const Identity identity{batch, table};
    Effect effect{.batch = &batch};
    effect.inserted.reserve(edits.size());
    for (const Edit& edit : edits) effect.inserted.push_back(identity.row_at(edit.after));
    return effect;
  }
  Merger merger{batch, table, coverage, edits.size()};
  for (const Edit& edit : edits) merger.add(edit);
  return std::move(merger).finish();
}

bool moves_part_of_a_row(const Batch& batch, const Definition& table, const Edit& edit) {
  if (edit.before == edit.after) return false;
  const Identity identity{batch, table};
  return !is_whole(identity.row_at(edit.after)) &&
         !identity(identity.row_at(edit.before), identity.row_at(edit.after));
}

std::string describe_key(const Batch& batch, const Definition& table, const Edit& edit) {
  constexpr std::size_t longest_value = 100;
  const Row row = Identity{batch, table}.row_at(edit.before);
  std::vector<std::string> names;
  std::vector<std::string> values;
  auto value = row.begin();
  for (const Column& column : table.sent_columns()) {
    const std::string_view text = batch.text(*value++).value_or("null");
    if (!column.in_key && table.has_key()) continue;
    names.push_back(column.name);
    values.push_back(Encoding{}.to_utf8(text.substr(0, longest_value)) +
                     (text.size() > longest_value ? "..." : ""));
  }
  return printable(fmt::format("({})=({})", fmt::join(names, ", "), fmt::join(values, ", ")));
}

}  // namespace walcat::target
