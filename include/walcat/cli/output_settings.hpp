#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/change/filter.hpp"
#include "walcat/change/values.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::cli {

/// The value of --format that leaves the plugin's output as it is.
inline constexpr const char* raw_format = "raw";

/// What the sink needs of records besides their values.
enum class Envelopes : std::uint8_t { unused, if_possible, with_tables, with_tombstones };

/// All that shapes the output.
struct OutputSettings {
  std::string format = raw_format;
  plugin::Options options;
  std::vector<std::string> publications;
  change::FilterSettings filter;
  bool transactions = false;
  bool numbers_as_strings = false;
  bool schema_changes = false;
  change::Values values = change::Values::built_in;
  Envelopes envelopes = Envelopes::unused;
  /// Copies of tables have only the rows that policies let the role see.
  bool row_security = false;
  bool to_standard_output = false;
  bool backfills = false;
  /// Set if a missing publication is to be created, for the tables that this filter wants.
  std::optional<change::FilterSettings> create_publication;

  bool is_raw() const { return format == raw_format; }
  /// Whether the output is what pg_recvlogical would write.
  bool is_plain() const { return is_raw() && publications.empty() && !filter; }
};

/// The options that give these settings, for a checkpoint. The result does not depend on the order
/// of the command line, and is always valid UTF-8. walcat's own options begin with "--".
std::vector<std::string> describe_options(const OutputSettings& settings);

/// The beginnings of those descriptions that may differ between the runs into one file.
std::vector<std::string> changeable_options(const OutputSettings& settings);

std::uint32_t crc_of_options(const OutputSettings& settings);

}  // namespace walcat::cli
