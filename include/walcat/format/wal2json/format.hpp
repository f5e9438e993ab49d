#pragma once

#include "walcat/format/format.hpp"

namespace walcat::format::wal2json {

/// --format=wal2json: the bytes that the wal2json plugin would write, made from another plugin's
/// changes.
const Format& format();

// One for each value of the plugin's option format-version.

std::unique_ptr<change::Formatter> make_format_1(const Settings& settings,
                                                 const change::Context& context, RecordWriter& out);
std::unique_ptr<change::Formatter> make_format_2(const Settings& settings,
                                                 const change::Context& context, RecordWriter& out);

}  // namespace walcat::format::wal2json
