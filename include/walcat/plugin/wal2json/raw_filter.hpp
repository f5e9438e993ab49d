#pragma once

#include <memory>

#include "walcat/base/encoding.hpp"
#include "walcat/base/record.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/plugin/message_handler.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::plugin::wal2json {

/// `given` are the user's options. The plugin must be given `options_for_filtering` of them.
std::unique_ptr<MessageHandler> make_raw_filter(const Options& given, change::Annotator& annotator,
                                                RecordWriter& out, const Encoding& encoding);

/// Has the plugin send one change a message, with its schema, between brackets that have the
/// transaction's ID. The filter undoes what the user did not ask for.
Options options_for_filtering(Options given);

}  // namespace walcat::plugin::wal2json
