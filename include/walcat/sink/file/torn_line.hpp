#pragma once

#include <string>

#include "walcat/base/file_system.hpp"
#include "walcat/base/record.hpp"

namespace walcat::sink {

/// If an earlier run left the file in the middle of a line, mends that and warns. A last line
/// that is plainly unfinished is removed, and any other gets its newline. `reader` and `writer`
/// are both that file.
void end_last_line(const File& reader, File& writer, const std::string& path,
                   LinePrefixes prefixes);

}  // namespace walcat::sink
