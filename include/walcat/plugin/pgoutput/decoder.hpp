#pragma once

#include <memory>

#include "walcat/change/change.hpp"
#include "walcat/plugin/message_handler.hpp"

namespace walcat::plugin::pgoutput {

/// For protocol version 1, with values as text.
std::unique_ptr<MessageHandler> make_decoder(change::Listener& listener);

}  // namespace walcat::plugin::pgoutput
