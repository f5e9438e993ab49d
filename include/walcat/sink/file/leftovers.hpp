#pragma once

#include <string>

#include "walcat/base/file_system.hpp"
#include "walcat/base/record.hpp"

// The lines at the end of a file that an interrupted run has left.
namespace walcat::sink {

/// If an earlier run left the file in the middle of a line, mends that and warns. A last line
/// that is plainly unfinished is removed, and any other gets its newline. `reader` and `writer`
/// are both that file.
void end_last_line(const File& reader, File& writer, const std::string& path,
                   LinePrefixes prefixes);

/// Whether all lines from offset `from` to the end of a file of `size` bytes are such `rows`. The
/// last line may be cut short.
bool holds_only_rows(const File& file, std::uint64_t from, std::uint64_t size,
                     const RowLines& rows);

}  // namespace walcat::sink
