#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace walcat::plugin {

/// Keeps what has been worked out about the tables in use, and drops the rest, so that memory stays
/// flat where tables come and go. A `Key` is made from a `Lookup`.
template <typename Key, typename Value, typename Lookup = Key>
class TableCache {
 public:
  /// Returns null if the key is not in the cache.
  Value* find(Lookup key) {
    if (const auto found = recent_.find(key); found != recent_.end()) return &found->second;
    const auto found = older_.find(key);
    return found != older_.end() ? &recent_.insert(older_.extract(found)).position->second
                                 : nullptr;
  }

  template <std::invocable Make>
  Value& get(Lookup key, Make make) {
    if (Value* known = find(key)) return *known;
    // If a dropped entry is needed again, the cache is too small for the tables in use.
    if (!dropped_.empty() && slot_of(key) == Hash{}(key)) ++room_;
    return recent_.emplace(key, make()).first->second;
  }

  /// Drops old entries if the cache is full. No reference to a value may be held across the call.
  void trim() {
    if (recent_.size() <= room_) return;
    dropped_.resize(remembered_drops);
    for (const auto& entry : older_) slot_of(entry.first) = Hash{}(entry.first);
    older_ = std::exchange(recent_, {});
  }

 private:
  struct Hash : std::hash<Lookup> {
    using is_transparent = void;
  };
  using Map = std::unordered_map<Key, Value, Hash, std::equal_to<>>;

  static constexpr std::size_t remembered_drops = 32'749;  // A prime.

  std::size_t& slot_of(Lookup key) { return dropped_[Hash{}(key) % remembered_drops]; }

  Map recent_;
  Map older_;
  std::size_t room_ = 500;
  /// The hashes of some keys that have been dropped.
  std::vector<std::size_t> dropped_;
};

}  // namespace walcat::plugin
