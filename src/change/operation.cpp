#include "walcat/change/operation.hpp"

#include <algorithm>

#include "walcat/base/text.hpp"

namespace walcat::change {

std::optional<Op> parse_op(std::string_view name) {
  const auto* const found = std::ranges::find(op_names, lower_case(trim(name)));
  if (found == op_names.end()) return std::nullopt;
  return static_cast<Op>(found - op_names.begin());
}

std::vector<std::string_view> Ops::names() const {
  std::vector<std::string_view> names;
  for (std::size_t index = 0; index < op_names.size(); ++index) {
    if (bits_[index]) names.push_back(op_names.at(index));
  }
  return names;
}

}  // namespace walcat::change
