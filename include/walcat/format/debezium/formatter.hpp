#pragma once

#include <memory>

#include "walcat/format/format.hpp"

namespace walcat::format::debezium {

std::unique_ptr<change::Formatter> make_formatter(const Settings& settings,
                                                  const change::Context& context,
                                                  RecordWriter& out);

}  // namespace walcat::format::debezium
