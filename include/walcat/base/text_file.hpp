#pragma once

#include <string>
#include <string_view>

namespace walcat {

/// The text of a file of settings, without a byte order mark. Throws `refused` if the file cannot
/// be read, is larger than 1 MB, or has NUL bytes. Messages call it by `noun`, as in "options
/// file".
std::string read_text_file(const std::string& path, std::string_view noun);

}  // namespace walcat
