#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace walcat::change {

enum class Op : std::uint8_t { insert, update, remove, truncate, message };

/// As users spell them, in the order of `Op`.
inline constexpr auto op_names =
    std::to_array<std::string_view>({"insert", "update", "delete", "truncate", "message"});

constexpr std::string_view name_of(Op op) { return op_names.at(static_cast<std::size_t>(op)); }

/// Letter case and surrounding white space do not matter.
std::optional<Op> parse_op(std::string_view name);

class Ops {
 public:
  static Ops all() {
    Ops ops;
    ops.bits_.set();
    return ops;
  }

  void add(Op op) { bits_.set(static_cast<std::size_t>(op)); }
  bool has(Op op) const { return bits_[static_cast<std::size_t>(op)]; }
  std::vector<std::string_view> names() const;
  bool operator==(const Ops&) const = default;

 private:
  std::bitset<op_names.size()> bits_;
};

}  // namespace walcat::change
