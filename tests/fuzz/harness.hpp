#pragma once

#include <string>
#include <string_view>

namespace walcat::test {

/// Runs `input` through every pipeline of the plugin, and returns what came out. The input is
/// messages with `message_separator` between them. Throws only if a pipeline misbehaves.
std::string run_pipelines(const std::string& plugin, std::string_view input);

inline constexpr std::string_view message_separator = "\n--\n";

}  // namespace walcat::test
