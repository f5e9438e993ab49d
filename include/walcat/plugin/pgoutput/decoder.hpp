#pragma once

#include <memory>

#include "walcat/base/encoding.hpp"
#include "walcat/change/change.hpp"
#include "walcat/plugin/plugin.hpp"

namespace walcat::plugin::pgoutput {

/// For protocol version 1, with values as text.
std::unique_ptr<MessageHandler> make_decoder(change::Listener& listener, const Encoding& encoding);

}  // namespace walcat::plugin::pgoutput
