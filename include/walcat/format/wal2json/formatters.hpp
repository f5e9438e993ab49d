#pragma once

#include <memory>

#include "walcat/format/emitter.hpp"
#include "walcat/format/wal2json/describer.hpp"

namespace walcat::format::wal2json {

// One for each value of the plugin's option format-version.

std::unique_ptr<change::Formatter> make_format_1(const Settings& settings,
                                                 const change::Context& context, RecordWriter& out);
std::unique_ptr<change::Formatter> make_format_2(const Settings& settings,
                                                 const change::Context& context, RecordWriter& out);

}  // namespace walcat::format::wal2json
