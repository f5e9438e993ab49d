#include "walcat/format/large_row.hpp"

#include <fmt/core.h>

namespace walcat::format {

std::string describe_large_row(const change::Change& change, std::string_view key,
                               const Encoding& encoding) {
  constexpr std::size_t smallest_described = 1000;
  constexpr std::size_t longest_key = 200;
  std::size_t size = 0;
  const change::Cell* largest = nullptr;
  for (const change::Row* row : {change.new_row, change.old_row}) {
    if (row == nullptr) continue;
    for (const change::Cell& cell : *row) {
      size += cell.text.size();
      if (largest == nullptr || cell.text.size() > largest->text.size()) largest = &cell;
    }
  }
  if (largest == nullptr || size < smallest_described) return {};
  // The cut may split a character.
  const std::string shown = key.size() > longest_key
                                ? Encoding{}.to_utf8(key.substr(0, longest_key)) + "..."
                                : std::string{key};
  return fmt::format(R"(the row has {}{}, and its largest column is "{}", with {} bytes)",
                     key.empty() ? "no key" : "the key ", shown,
                     encoding.to_utf8(largest->column->name), largest->text.size());
}

}  // namespace walcat::format
