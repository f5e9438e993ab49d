#include "walcat/source/backfill/tally.hpp"

#include <functional>
#include <string_view>

#include "walcat/source/backfill/key.hpp"

namespace walcat::source::backfill {
namespace {

/// The limit for all tables together.
constexpr std::size_t most_remembered_rows = 100'000;

/// Spreads each bit over all others, so that sums of hashes do not cancel by chance.
std::uint64_t stir(std::uint64_t value) {
  value *= 0x9E37'79B9'7F4A'7C15;
  return value ^ (value >> 32U);
}

}  // namespace

std::uint64_t hash_of(const change::Row& row, const change::Row* old_row) {
  std::uint64_t hash = 1;
  for (const change::Cell& listed : row) {
    const change::Cell* const cell = with_value(listed, old_row);
    if (listed.column->hidden || listed.state == change::Cell::State::null) continue;
    // A value that the stream has left out hashes as 0, so the sum will not match a query's.
    hash = stir(stir(hash + listed.column->index) ^
                (cell != nullptr ? std::hash<std::string_view>{}(cell->bytes) : 0));
  }
  return hash;
}

void Tallies::add(const Name& name, const change::Change& change, const catalog::Moment& moment) {
  if (change.op == change::Op::truncate) {
    forget(name);
    tallies_[name] = {moment};
  } else if (const auto found = tallies_.find(name);
             found != tallies_.end() && !apply(change, found->second)) {
    forget(name);
  }
}

bool Tallies::apply(const change::Change& change, Tally& tally) {
  const change::Table& table = *change.table;
  const auto key_hash = [&](const change::Row& row) {
    return std::hash<Key>{}(key_of(row, change.old_row, table).value_or(""));
  };
  if (change.op != change::Op::insert && table.logs_whole_rows && change.old_row != nullptr) {
    tally.sum -= hash_of(*change.old_row);
  } else if (change.op != change::Op::insert) {
    const auto known = tally.rows.extract(key_hash(change.before()));
    if (!known) return false;
    --rows_;
    tally.sum -= known.mapped();
  }
  if (change.new_row == nullptr) return true;
  const std::uint64_t hash = hash_of(*change.new_row, change.old_row);
  tally.sum += hash;
  if (table.has_key && !table.logs_whole_rows && rows_ < most_remembered_rows &&
      tally.rows.emplace(key_hash(*change.new_row), hash).second)
    ++rows_;
  return true;
}

void Tallies::commit(const catalog::Moment& moment) {
  for (auto& [name, watched] : watched_) {
    auto& [look, sums] = watched;
    if (look.follows(moment)) sums.clear();
    if (const auto tally = tallies_.find(name); tally != tallies_.end())
      sums.insert(tally->second.sum);
  }
}

void Tallies::watch(const Name& name, const catalog::Look& look) {
  watched_[name] = {look, {tallies_.at(name).sum}};
}

bool Tallies::has_had(const Name& name, std::uint64_t sum) {
  const auto watched = watched_.extract(name);
  return watched && watched.mapped().second.contains(sum);
}

void Tallies::forget(const Name& name) {
  if (const auto tally = tallies_.extract(name)) rows_ -= tally.mapped().rows.size();
}

void Tallies::forget_before(const Name& name, const catalog::Look& look) {
  watched_.erase(name);
  const auto found = tallies_.find(name);
  if (found != tallies_.end() && look.follows(found->second.truncated_at)) forget(name);
}

}  // namespace walcat::source::backfill
