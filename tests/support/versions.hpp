#pragma once

#include <cstdlib>
#include <iterator>
#include <sstream>
#include <vector>

namespace walcat::test {

/// The major versions that tests run on, beside the system's.
inline std::vector<int> versions() {
  const char* listed = std::getenv("WALCAT_VERSIONS");
  std::istringstream words{listed != nullptr ? listed : "10 13 19"};
  return {std::istream_iterator<int>{words}, {}};
}

}  // namespace walcat::test
