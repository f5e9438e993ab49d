#include "walcat/change/masker.hpp"

#include "walcat/change/mask.hpp"

namespace walcat::change {

Change Masker::masked(Change change) {
  change.new_row = masked(change.new_row, new_);
  change.old_row = masked(change.old_row, old_);
  return change;
}

Row* Masker::masked(const Row* row, Copy& copy) {
  if (row == nullptr) return nullptr;
  copy.row = *row;
  std::size_t used = 0;
  for (Cell& cell : copy.row) {
    if (!cell.column->mask || cell.state != Cell::State::present) continue;
    if (used == copy.buffers.size()) copy.buffers.emplace_back();
    // The text is the same in every encoding, but only the bytes tell damaged values apart.
    const auto result =
        cell.column->mask->apply(cell.is_lossy ? cell.bytes : cell.text, copy.buffers[used++]);
    cell = result ? Cell{.column = cell.column, .text = result->text, .bytes = result->bytes}
                  : Cell{cell.column, Cell::State::null};
  }
  return &copy.row;
}

}  // namespace walcat::change
