#pragma once

#include <memory>

#include "walcat/plugin/plugin.hpp"

namespace walcat::plugin::test_decoding {

std::unique_ptr<MessageHandler> make_decoder(change::Listener& listener, bool shows_xids,
                                             const Server& server);

}  // namespace walcat::plugin::test_decoding
