#pragma once

#include "walcat/format/format.hpp"

namespace walcat::format::wal2json {

/// --format=wal2json: the bytes that the wal2json plugin would write, made from another plugin's
/// changes.
const Format& format();

}  // namespace walcat::format::wal2json
