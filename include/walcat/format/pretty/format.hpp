#pragma once

#include "walcat/format/format.hpp"

namespace walcat::format::pretty {

/// A line for each change, for people.
const Format& format();

}  // namespace walcat::format::pretty
