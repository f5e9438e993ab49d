#pragma once

#include <cstdint>

#include "walcat/base/file_system.hpp"
#include "walcat/base/record.hpp"

namespace walcat::sink {

/// Whether all lines from offset `from` to the end of a file of `size` bytes are such `rows`. The
/// last line may be cut short.
bool holds_only_rows(const File& file, std::uint64_t from, std::uint64_t size,
                     const RowLines& rows);

}  // namespace walcat::sink
