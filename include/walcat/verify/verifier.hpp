#pragma once

#include <vector>

#include "walcat/verify/feed.hpp"
#include "walcat/verify/result.hpp"

namespace walcat::verify {

/// Compares each of the feed's tables in the source and in the target. If the feed is running, a
/// table that cannot be compared is tried again a few times, as of a later position.
std::vector<Result> verify(const Feed& feed, Waiter& waiter);

}  // namespace walcat::verify
