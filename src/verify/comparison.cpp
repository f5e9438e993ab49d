#include "walcat/verify/comparison.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "walcat/base/big_endian.hpp"

namespace walcat::verify {
namespace {

constexpr std::size_t touched_bits = std::size_t{1} << 26U;
constexpr std::size_t bucket_count = std::size_t{1} << 17U;
constexpr std::size_t most_waiting_bytes = std::size_t{2} << 20U;

/// Adds a number to a hash, so that each of its bits reaches all others.
std::uint64_t mix(std::uint64_t hash, std::uint64_t number) {
  hash = (hash ^ number) * 0x9E37'79B9'7F4A'7C15;
  hash = (hash ^ (hash >> 32U)) * 0xD6E8'FEB8'6659'FD93;
  return hash ^ (hash >> 32U);
}

std::uint64_t hash_of(const Value& value) {
  if (value.state != Value::State::present) return static_cast<std::uint64_t>(value.state);
  return std::max<std::uint64_t>(std::hash<std::string_view>{}(value.text), Fact::null + 1);
}

static_assert(static_cast<std::uint64_t>(Value::State::unchanged) == Fact::unchanged &&
              static_cast<std::uint64_t>(Value::State::computed) == Fact::computed &&
              static_cast<std::uint64_t>(Value::State::null) == Fact::null);

}  // namespace

Value Value::of(const change::Cell& cell, bool takes_bytes) {
  if (cell.state == change::Cell::State::present)
    return {State::present, takes_bytes ? cell.bytes : cell.text};
  return {cell.state == change::Cell::State::null ? State::null : State::unchanged};
}

Value Value::older(const Check::Field& field) {
  return field.older_value ? Value{State::present, *field.older_value} : Value{};
}

Comparison::Comparison(std::span<Check> checks, target::Reader& target)
    : checks_(checks), target_(target), is_touched_(touched_bits), buckets_(bucket_count) {}

void Comparison::add(Check& check, Fact::Kind kind, std::uint64_t order,
                     std::span<const Value> values) {
  if (kind == Fact::Kind::target || !check.respells) {
    enter(check, kind, order, values);
    return;
  }
  Waiting& row = waiting_.emplace_back(Waiting{&check, kind, order});
  for (const auto& [state, text] : values) {
    row.values.emplace_back(state, text);
    waiting_bytes_ += sizeof(row.values.back()) + text.size();
  }
  if (waiting_bytes_ >= most_waiting_bytes) flush();
}

void Comparison::flush() {
  std::map<std::pair<Check*, std::string>, std::vector<std::string*>> by_type;
  for (Waiting& row : waiting_) {
    for (auto field = row.check->fields.begin(); auto& [state, text] : row.values) {
      if (field->is_respelled() && state == Value::State::present)
        by_type[{row.check, field->respelled_as}].push_back(&text);
      ++field;
    }
  }
  for (const auto& [place, texts] : by_type) {
    const auto& [check, type] = place;
    if (!target_.respell(type, texts))
      check->result.obstacle = "the target cannot read one of the source's values as " + type;
  }
  std::vector<Value> values;
  for (const Waiting& row : std::exchange(waiting_, {})) {
    values.clear();
    for (const auto& [state, text] : row.values) values.push_back({state, text});
    enter(*row.check, row.kind, row.order, values);
  }
  waiting_bytes_ = 0;
}

void Comparison::enter(Check& check, Fact::Kind kind, std::uint64_t order,
                       std::span<const Value> values) {
  const auto table = static_cast<std::uint32_t>(&check - checks_.data());
  std::uint64_t key_hash = mix(1, table);
  std::uint64_t row_hash = mix(2, table);
  fact_.values.clear();
  for (auto field = check.fields.begin(); const Value& value : values) {
    const std::uint64_t number = fact_.values.emplace_back(hash_of(value));
    row_hash = mix(row_hash, number);
    if (check.has_key ? field->in_key : !field->is_computed) key_hash = mix(key_hash, number);
    ++field;
  }

  const bool is_of_source = kind == Fact::Kind::source;
  auto is_touched = is_touched_[key_hash % touched_bits];
  std::uint64_t& bucket = buckets_[(key_hash / touched_bits) % bucket_count];
  if (!is_of_source && kind != Fact::Kind::target) is_touched = true;
  if (!is_second_pass_ && is_of_source) ++check.result.rows;
  if (!is_second_pass_ && !is_touched) bucket += is_of_source ? -row_hash : row_hash;
  if (is_second_pass_ ? is_touched || bucket == 0 : !is_touched) return;

  fact_.table = table;
  fact_.kind = kind;
  fact_.order = order;
  fact_.key.clear();
  for (auto field = check.fields.begin(); const Value& value : values) {
    if ((field++)->in_key)
      fact_.key.append(value.state == Value::State::present ? value.text : Fact::null_in_key) +=
          '\0';
  }
  if (!check.has_key) {
    // No change has the computed values, so only untouched rows can be told apart by them.
    append_big_endian(fact_.key, is_touched ? key_hash : row_hash);
    fact_.values.clear();
  }
  fact_.encode(bytes_);
  facts_.add(bytes_);
}

bool Comparison::end_pass() {
  const bool differs = std::ranges::any_of(buckets_, [](std::uint64_t sum) { return sum != 0; });
  is_second_pass_ = differs && !is_second_pass_;
  if (differs && !is_second_pass_) std::ranges::fill(buckets_, 0);
  return is_second_pass_;
}

void Comparison::finish(const Encoding& encoding) {
  Judge judge{checks_, encoding};
  facts_.drain([&](std::string_view bytes) { judge.take(Fact::decode(bytes)); });
  judge.finish();
}

}  // namespace walcat::verify
