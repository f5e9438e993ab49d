#include "walcat/target/batcher.hpp"

namespace walcat::target {

void Batcher::add_value(const change::Cell* cell) {
  using enum change::Cell::State;
  Value& value = batch_.values.emplace_back();
  if (cell == nullptr || cell->state == null) return;
  if (cell->state == unchanged) {
    value.size = Value::unchanged;
    return;
  }
  const std::string_view text = takes_bytes_ ? cell->bytes : cell->text;
  value = {static_cast<std::uint32_t>(batch_.bytes.size()),
           static_cast<std::uint32_t>(text.size())};
  batch_.bytes += text;
  totals_.bytes += text.size();
}

void Batcher::add(const std::shared_ptr<const Definition>& table, Edit edit) {
  auto open = open_steps_.find(table->oid);
  if (open == open_steps_.end() || batch_.steps[open->second].table != table) {
    // DDL can concern several tables, so no later edit may go before it.
    if (open != open_steps_.end()) open_steps_.clear();
    open = open_steps_.emplace(table->oid, batch_.steps.size()).first;
    batch_.steps.push_back({.boundaries = count_item(), .name = table->name, .table = table});
    overhead_ += sizeof(Step);
  }
  edit.boundaries = count_item();
  batch_.steps[open->second].edits.push_back(edit);
  overhead_ += sizeof(Edit);
}

void Batcher::add(Step step) {
  // A new table takes several locks until the commit, and the server has room for few thousand.
  constexpr std::size_t cost_of_copy = std::size_t{64} << 10U;
  const bool begins = step.kind == Step::Kind::begin_copy;
  if (begins) stale_.erase(step.name);
  if (step.kind == Step::Kind::end_copy) has_ended_copy_ = true;
  open_steps_.clear();
  step.boundaries = count_item();
  batch_.steps.push_back(std::move(step));
  overhead_ += begins ? cost_of_copy : sizeof(Step);
}

void Batcher::add(Boundary boundary) {
  batch_.cluster = boundary.point->at.cluster;
  if (!std::exchange(batch_.is_unfinished, false) && !batch_.boundaries.empty()) {
    add_changes(batch_.boundaries.back().changes, std::move(boundary.changes));
    boundary.changes = std::move(batch_.boundaries.back().changes);
    batch_.boundaries.pop_back();
  } else {
    overhead_ += sizeof(Boundary);
  }
  batch_.boundaries.push_back(std::move(boundary));
}

std::uint32_t Batcher::count_item() {
  totals_.offered = ++totals_.passed;
  batch_.is_unfinished = true;
  return static_cast<std::uint32_t>(batch_.boundaries.size());
}

Batch Batcher::take() {
  open_steps_.clear();
  overhead_ = 0;
  Batch next{.is_unfinished = batch_.is_unfinished, .cluster = batch_.cluster};
  return std::exchange(batch_, std::move(next));
}

void Batcher::note_stale(StaleTables tables) {
  if (tables.empty()) return;
  for (const Step& step : batch_.steps) {
    if (step.kind == Step::Kind::begin_copy) tables.erase(step.name);
  }
  stale_.merge(tables);
}

}  // namespace walcat::target
