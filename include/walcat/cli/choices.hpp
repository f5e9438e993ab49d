#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "walcat/format/format.hpp"
#include "walcat/sink/command/settings.hpp"
#include "walcat/sink/file/destination.hpp"
#include "walcat/sink/kafka/settings.hpp"
#include "walcat/target/settings.hpp"

// The formats and the outputs that the user can choose from.
namespace walcat::cli {

/// With "raw" first.
std::vector<std::string_view> format_names();
/// Null for "raw", and for a name that is no format.
const format::Format* find_format(std::string_view name);
format::Abilities abilities_of_format(std::string_view name);

inline constexpr std::array outputs{&sink::file_abilities,         &sink::standard_output_abilities,
                                    &sink::kafka::abilities,       &sink::command::abilities,
                                    &target::postgresql_abilities, &target::duckdb_abilities,
                                    &target::lake_abilities};

}  // namespace walcat::cli
