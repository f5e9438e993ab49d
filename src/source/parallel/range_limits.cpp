#include "walcat/source/parallel/range_limits.hpp"

#include "walcat/base/environment.hpp"
#include "walcat/base/text.hpp"

namespace walcat::source::parallel {

RangeLimits range_limits() {
  const auto parts = split(environment_variable("WALCAT_TEST_RANGES"), ',');
  if (parts.size() != 2) return {};
  const std::uint64_t size = parse_number<std::uint64_t>(parts[0]).value_or(0);
  if (size == 0) return {};
  return {.least_backlog = size / 8,
          .free_reread = UINT64_MAX,
          .largest_random_size = size,
          .seed = parse_number<std::uint32_t>(parts[1]).value_or(1)};
}

}  // namespace walcat::source::parallel
