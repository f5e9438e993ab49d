#pragma once

#include <array>
#include <string_view>

#include "walcat/cli/arguments.hpp"
#include "walcat/cli/option.hpp"

namespace walcat::cli {

namespace heading {
inline constexpr std::string_view actions = "Actions";
inline constexpr std::string_view creating = "Creating a slot";
inline constexpr std::string_view streaming = "Streaming";
inline constexpr std::string_view output = "Formats and filters";
inline constexpr std::string_view delivery = "Delivery";
inline constexpr std::string_view copying = "Copying existing rows";
inline constexpr std::string_view proving = "Checking a copy in a database";
inline constexpr std::string_view duckdb = "DuckDB and DuckLake";
inline constexpr std::string_view kafka = "Kafka";
inline constexpr std::string_view exec = "Running a command";
inline constexpr std::string_view monitoring = "Monitoring";
inline constexpr std::string_view care = "Looking after slots";
inline constexpr std::string_view connecting = "Connecting";
inline constexpr std::string_view general = "General";

inline constexpr std::array in_order{actions,    creating, streaming,  output, delivery,
                                     copying,    proving,  duckdb,     kafka,  exec,
                                     monitoring, care,     connecting, general};
}  // namespace heading

/// Every option. The handlers store into `arguments`, which has to outlive them.
Options declare_options(Arguments& arguments);

}  // namespace walcat::cli
