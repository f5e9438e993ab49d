#include "walcat/catalog/visibility.hpp"

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::catalog {

Visibility Visibility::parse(std::string text) {
  std::ranges::replace(text, ':', ',');
  std::vector<Xid> xids;
  for (const std::string_view number : split(text, ',')) {
    if (const auto wide = parse_number<std::uint64_t>(number))
      xids.push_back(static_cast<Xid>(*wide));
  }
  if (xids.size() < 2) throw Error{ErrorKind::protocol, "malformed snapshot from the server"};
  return {xids[0], xids[1], {xids.begin() + 2, xids.end()}};
}

}  // namespace walcat::catalog
