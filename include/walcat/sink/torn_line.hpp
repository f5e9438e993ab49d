#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/sink/file_system.hpp"

namespace walcat::sink {

/// For a slot's plugin, the texts that begin an output line which is sure to be sent again if it
/// was cut short. One that opens a JSON object counts only if the object is not closed.
using LineOpenings = std::function<std::vector<std::string_view>(const std::string& plugin)>;

/// Makes a file that an earlier run left end at a line's end, and warns if it did not. A last line
/// that is plainly unfinished is removed, and any other gets its newline. `reader` and `writer`
/// are both that file.
void end_last_line(const File& reader, File& writer, const std::string& path,
                   const LineOpenings& openings, const std::string& plugin);

}  // namespace walcat::sink
