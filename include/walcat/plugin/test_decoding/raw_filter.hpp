#pragma once

#include <memory>

#include "walcat/base/record.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/plugin/message_handler.hpp"

namespace walcat::plugin::test_decoding {

std::unique_ptr<MessageHandler> make_raw_filter(change::Annotator& annotator, RecordWriter& out,
                                                bool shows_xids, int server_version);

}  // namespace walcat::plugin::test_decoding
