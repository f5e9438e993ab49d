#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/clock.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/base/pattern_set.hpp"
#include "walcat/change/operation.hpp"
#include "walcat/change/values.hpp"
#include "walcat/cli/declarer.hpp"
#include "walcat/plugin/options.hpp"
#include "walcat/report/log.hpp"
#include "walcat/sink/command/settings.hpp"

// These read an option's value, or throw `refused`.
namespace walcat::cli {

inline constexpr const char* format_choices = "raw|json|wal2json|debezium|pretty";

Error invalid_value(Text value, std::string_view option, std::string hint = {});
Duration interval(Text value, std::string_view option);
Lsn position(Text value, std::string_view which);
Duration duration(Text value, std::string_view option);
std::uint64_t size(Text value, std::string_view option);
/// `shape` shows the parts that it may have: "[SCHEMA.]TABLE".
Pattern pattern(Text value, std::string_view option, std::string_view shape);
/// Adds the value to `patterns`, as typed and as a list.
void add_patterns(Text value, std::string_view option, std::string_view shape,
                  PatternSet& patterns);
std::string shell_command(Text value, std::string_view option);

// Each of these is for one option.
plugin::Option plugin_option(Text value);
std::string format(Text value);
change::Values values(Text value);
std::string publication(Text value);
report::LogFormat log_format(Text value);
std::string listen_address(Text value);
Duration inactivity(Text value);
std::size_t jobs(Text value);
void add_ops(Text value, change::Ops& ops);
sink::command::BatchSize batch_size(Text value);
void add_excluded_slots(Text value, Patterns& patterns);

}  // namespace walcat::cli
