#include "walcat/format/large_row.hpp"

#include <fmt/core.h>

namespace walcat::format {

std::string describe_large_row(const change::Change& change, std::string_view key) {
  constexpr std::size_t smallest_described = 1000;
  constexpr std::size_t longest_key = 200;
  std::size_t size = 0;
  const change::Cell* largest = nullptr;
  for (const change::Row* row : {change.new_row, change.old_row}) {
    if (row == nullptr) continue;
    for (const change::Cell& cell : *row) {
      size += cell.bytes.size();
      if (largest == nullptr || cell.bytes.size() > largest->bytes.size()) largest = &cell;
    }
  }
  if (largest == nullptr || size < smallest_described) return {};
  std::string shown{key.substr(0, longest_key)};
  if (key.size() > longest_key) {
    // The cut must not split a character.
    while ((static_cast<unsigned char>(key[shown.size()]) & 0xC0U) == 0x80U) shown.pop_back();
    shown += "...";
  }
  return fmt::format(R"(the row has {}{}, and its largest column is "{}", with {} bytes)",
                     key.empty() ? "no key" : "the key ", shown, largest->column->name,
                     largest->bytes.size());
}

}  // namespace walcat::format
