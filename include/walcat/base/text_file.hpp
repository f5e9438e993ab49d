#pragma once

#include <string>
#include <string_view>

namespace walcat {

/// The bytes of a file, without a byte order mark. Throws `refused` if the file cannot be read, or
/// is larger than 1 MB. Messages call it by `noun`, as in "options file".
std::string read_small_file(const std::string& path, std::string_view noun);

/// The same for a file of settings, which must not have NUL bytes.
std::string read_text_file(const std::string& path, std::string_view noun);

}  // namespace walcat
