#pragma once

#include <memory>
#include <string_view>

#include "walcat/format/format.hpp"

namespace walcat::format::debezium {

/// PostGIS's own table, which Debezium leaves out in any schema.
inline constexpr std::string_view ignored_table = "spatial_ref_sys";

std::unique_ptr<change::Formatter> make_formatter(const Settings& settings,
                                                  const change::Context& context,
                                                  RecordWriter& out);

}  // namespace walcat::format::debezium
