#pragma once

#include <memory>

#include "walcat/base/encoding.hpp"
#include "walcat/base/record.hpp"
#include "walcat/change/catalog.hpp"
#include "walcat/format/wal2json_options.hpp"

// --format=wal2json: the plugin's bytes, from pgoutput's changes. All arguments must outlive the
// formatter.
namespace walcat::format {

std::unique_ptr<change::Formatter> wal2json_format_1(const Wal2jsonOptions& options,
                                                     change::Catalog& catalog,
                                                     const Encoding& encoding, RecordWriter& out);
std::unique_ptr<change::Formatter> wal2json_format_2(const Wal2jsonOptions& options,
                                                     change::Catalog& catalog,
                                                     const Encoding& encoding, RecordWriter& out);

}  // namespace walcat::format
