#pragma once

#include "walcat/format/format.hpp"

namespace walcat::format::json {

/// --format=json: an object for each change.
const Format& format();

}  // namespace walcat::format::json
