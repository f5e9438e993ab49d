#include "walcat/source/backfill/overlay.hpp"

namespace walcat::source::backfill {
namespace {

/// Beyond this, rows that the stream has brought whole are left out and not patched.
constexpr std::size_t room_for_values = std::size_t{1} << 20U;
constexpr std::size_t largest_overlay = std::size_t{4} << 20U;
/// About what a container takes for an element.
constexpr std::size_t node_size = 100;

}  // namespace

bool Overlay::add(const change::Change& change) {
  if (change.op == change::Op::truncate) return false;
  const auto before = key_of(change.before(), nullptr, *change.table);
  const auto after =
      change.new_row != nullptr ? key_of(*change.new_row, change.old_row, *change.table) : before;
  if (!before || !after) return false;
  Entry& of_before = entry(*before);
  if (change.op != change::Op::update || before != after) {
    of_before = entry(*after) = {.is_left_out = true};
  } else if (bytes_ > room_for_values && !lacks_values(change)) {
    of_before = {.is_left_out = true};
  } else if (!of_before.is_left_out) {
    patch(of_before, change);
  }
  return bytes_ <= largest_overlay || rows_.size() == 1;
}

bool Overlay::apply(change::Row& row, const change::Table& table) const {
  using enum change::Cell::State;
  const auto found = rows_.find(key_of(row, nullptr, table).value_or(""));
  if (found == rows_.end()) return true;
  for (const auto& [index, value] : found->second.values) {
    row.at(index).state = value ? present : null;
    row.at(index).text = value ? *value : std::string_view{};
  }
  return !found->second.is_left_out;
}

Overlay::Entry& Overlay::entry(const Key& key) {
  const auto [found, is_new] = rows_.try_emplace(key);
  if (is_new) bytes_ += key.size() + node_size;
  return found->second;
}

void Overlay::patch(Entry& entry, const change::Change& update) {
  for (const change::Cell& cell : *update.new_row) {
    if (cell.state == change::Cell::State::unchanged) continue;
    const auto [value, is_new] = entry.values.try_emplace(cell.column->index);
    bytes_ += cell.text.size() + (is_new ? node_size : 0);
    bytes_ -= value->second ? value->second->size() : 0;
    value->second =
        cell.state == change::Cell::State::null ? change::Field{} : std::string{cell.text};
  }
}

}  // namespace walcat::source::backfill
