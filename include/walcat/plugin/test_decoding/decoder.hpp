#pragma once

#include <memory>

#include "walcat/change/change.hpp"
#include "walcat/plugin/message_handler.hpp"

namespace walcat::plugin::test_decoding {

std::unique_ptr<MessageHandler> make_decoder(change::Listener& listener, bool shows_xids,
                                             int server_version);

}  // namespace walcat::plugin::test_decoding
