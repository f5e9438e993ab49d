#include "walcat/source/backfill/overlay.hpp"

#include <utility>

#include "walcat/source/snapshot/copy_text.hpp"

namespace walcat::source::backfill {
namespace {

/// Above this many bytes, a row that the stream has brought whole is left out instead of patched.
constexpr std::size_t room_for_values = std::size_t{1} << 20U;
constexpr std::size_t largest_overlay = std::size_t{4} << 20U;
/// About how many bytes a container needs for each element.
constexpr std::size_t node_size = 100;

}  // namespace

bool Overlay::add(const change::Change& change) {
  if (change.op == change::Op::truncate) return false;
  const auto before = key_of(change.before(), nullptr, *change.table);
  const auto after =
      change.new_row != nullptr ? key_of(*change.new_row, change.old_row, *change.table) : before;
  if (!before || !after) return false;
  has_changes_ = true;
  Entry* const of_before = entry(*before);
  if (change.op != change::Op::update || before != after) {
    for (Entry* const changed : {of_before, entry(*after)}) {
      if (changed != nullptr) leave_out(*changed);
    }
  } else if (of_before != nullptr && bytes_ > room_for_values && !lacks_values(change)) {
    leave_out(*of_before);
  } else if (of_before != nullptr && !of_before->is_left_out) {
    patch(*of_before, change);
  }
  return bytes_ <= largest_overlay || rows_.size() == 1;
}

bool Overlay::has_too_many_keys() const { return takes_new_keys_ && bytes_ > room_for_values / 2; }

void Overlay::keep_only(std::string_view lines, const change::Table& table) {
  auto all = std::exchange(rows_, {});
  takes_new_keys_ = false;
  bytes_ = 0;
  change::Row row;
  std::string unescaped;
  for (std::size_t size = 0; !lines.empty(); lines.remove_prefix(size)) {
    size = lines.find('\n') + 1;
    snapshot::read_copy_line(lines.substr(0, size), table, row, unescaped);
    const Key key = key_of(row, nullptr, table).value_or("");
    auto known = all.extract(key);
    bytes_ +=
        rows_.try_emplace(key, known ? std::move(known.mapped()) : Entry{}).first->second.bytes;
  }
}

bool Overlay::apply(change::Row& row, const change::Table& table) const {
  using enum change::Cell::State;
  const auto found = rows_.find(key_of(row, nullptr, table).value_or(""));
  if (found == rows_.end()) return true;
  for (const auto& [index, value] : found->second.values) {
    row.at(index).state = value ? present : null;
    row.at(index).bytes = value ? *value : std::string_view{};
  }
  return !found->second.is_left_out;
}

Overlay::Entry* Overlay::entry(const Key& key) {
  if (takes_new_keys_ && rows_.try_emplace(key).second) bytes_ += key.size() + node_size;
  const auto found = rows_.find(key);
  return found != rows_.end() ? &found->second : nullptr;
}

void Overlay::leave_out(Entry& entry) {
  bytes_ -= std::exchange(entry, {.is_left_out = true}).bytes;
}

void Overlay::patch(Entry& entry, const change::Change& update) {
  for (const change::Cell& cell : *update.new_row) {
    if (cell.state == change::Cell::State::unchanged) continue;
    entry.values[cell.column->index] =
        cell.state == change::Cell::State::null ? value::Field{} : std::string{cell.bytes};
  }
  bytes_ -= std::exchange(entry.bytes, 0);
  for (const auto& [index, value] : entry.values)
    entry.bytes += node_size + (value ? value->size() : 0);
  bytes_ += entry.bytes;
}

}  // namespace walcat::source::backfill
