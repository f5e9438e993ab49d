#include "walcat/verify/judge.hpp"

#include <algorithm>
#include <utility>

#include "walcat/base/big_endian.hpp"
#include "walcat/base/text.hpp"

namespace walcat::verify {
namespace {

constexpr std::size_t most_keys = 10;

template <typename Number>
Number take_number(std::string_view& bytes) {
  const auto number = big_endian<Number>(bytes);
  bytes.remove_prefix(sizeof(Number));
  return number;
}

void fill(std::vector<std::uint64_t>& values, const std::vector<std::uint64_t>& earlier) {
  for (std::size_t place = 0; place < values.size(); ++place) {
    if (values[place] == Fact::unchanged) values[place] = earlier[place];
  }
}

}  // namespace

// The key's size comes first, so that whole numbers sort by their value.
void Fact::encode(std::string& bytes) const {
  bytes.clear();
  append_big_endian(bytes, table);
  append_big_endian(bytes, static_cast<std::uint32_t>(key.size()));
  append_big_endian(bytes += key, order);
  bytes += static_cast<char>(kind);
  for (const std::uint64_t value : values) append_big_endian(bytes, value);
}

Fact Fact::decode(std::string_view bytes) {
  Fact fact{.table = take_number<std::uint32_t>(bytes)};
  const auto size = take_number<std::uint32_t>(bytes);
  fact.key = bytes.substr(0, size);
  bytes.remove_prefix(size);
  fact.order = take_number<std::uint64_t>(bytes);
  fact.kind = static_cast<Kind>(take_number<std::uint8_t>(bytes));
  fact.values.resize(bytes.size() / sizeof(std::uint64_t));
  for (std::uint64_t& value : fact.values) value = take_number<std::uint64_t>(bytes);
  return fact;
}

void Judge::take(Fact fact) {
  const Check& check = checks_[fact.table];
  if (fact.order < check.truncated_at) return;
  if (fact.table != current_.table || fact.key != current_.key) {
    conclude_key();
    current_ = {fact.table, fact.key};
  }
  if (check.has_key) {
    apply(std::move(fact));
  } else {
    count(fact);
  }
}

void Judge::count(const Fact& fact) {
  surplus_ += fact.kind == Fact::Kind::target || fact.kind == Fact::Kind::insert ? 1 : -1;
}

// A change that does not fit the target's rows shows a fault too, even if a later one mends it.
void Judge::apply(Fact fact) {
  using enum Fact::Kind;
  if (fact.kind == source) {
    sources_.push_back(std::move(fact));
    return;
  }
  if (fact.kind == insert || fact.kind == arrival) {
    enter(current_, &Result::extra, rows_.size());
    rows_.clear();
  }
  if (fact.kind == target || fact.kind == insert || fact.kind == arrival) {
    rows_.push_back({std::move(fact.values), fact.kind == arrival ? fact.order - 1 : 0});
    return;
  }
  if (rows_.empty()) {
    enter(current_, &Result::missing, 1);
    rows_.push_back({std::vector(fact.values.size(), Fact::unchanged)});
  }
  if (fact.kind == update) {
    fill(fact.values, rows_.back().values);
    rows_.back().values = std::move(fact.values);
    return;
  }
  if (fact.kind == departure) departed_[fact.order] = std::move(rows_.back());
  rows_.pop_back();
}

void Judge::conclude_key() {
  // Several rows have one key only in a damaged target, or if --key has vouched for too little.
  if (rows_.size() > 1) {
    std::erase_if(sources_, [&](const Fact& source) {
      const auto same = std::ranges::find(rows_, source.values, &Row::values);
      if (same == rows_.end()) return false;
      rows_.erase(same);
      return true;
    });
  }
  for (std::size_t pair = 0; pair < std::min(rows_.size(), sources_.size()); ++pair) {
    if (rows_[pair].origin != 0) {
      deferred_.push_back({std::move(sources_[pair]), std::move(rows_[pair])});
    } else {
      compare(sources_[pair], rows_[pair]);
    }
  }
  surplus_ += std::ssize(rows_) - std::ssize(sources_);
  enter(current_, surplus_ > 0 ? &Result::extra : &Result::missing,
        static_cast<std::uint64_t>(std::abs(surplus_)));
  rows_.clear();
  sources_.clear();
  surplus_ = 0;
}

void Judge::finish() {
  conclude_key();
  for (auto& [source, row] : deferred_) {
    for (auto from = departed_.find(row.origin); from != departed_.end();
         from = departed_.find(from->second.origin))
      fill(row.values, from->second.values);
    compare(source, row);
  }
}

// A value is still unchanged only if its row is missing, or has just come into a row filter.
void Judge::compare(const Fact& source, const Row& row) {
  Check& check = checks_[source.table];
  bool differs = false;
  for (std::size_t place = 0; place < row.values.size(); ++place) {
    if (row.values[place] <= Fact::computed || row.values[place] == source.values[place]) continue;
    check.result.different_columns.insert(check.fields[place].name);
    differs = true;
  }
  if (differs) enter(source, &Result::different, 1);
}

void Judge::enter(const Fact& where, Result::Rows Result::* kind, std::uint64_t count) {
  if (count == 0) return;
  Check& check = checks_[where.table];
  Result::Rows& rows = check.result.*kind;
  rows.count += count;
  if (!check.has_key || rows.first_keys.size() == most_keys) return;
  Result::Key& key = rows.first_keys.emplace_back();
  for (const std::string_view value : split(where.key, '\0'))
    key.push_back(value != Fact::null_in_key ? std::optional{encoding_.to_utf8(value)}
                                             : std::nullopt);
  key.pop_back();
}

}  // namespace walcat::verify
