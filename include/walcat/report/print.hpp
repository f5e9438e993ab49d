#pragma once

#include <string_view>

namespace walcat::report {

/// Writes to standard output at once. Throws if that fails.
void print(std::string_view text);

}  // namespace walcat::report
