#pragma once

#include <cstdint>
#include <memory>

#include "walcat/plugin/reassembler.hpp"

namespace walcat::plugin::pgoutput {

/// For version 2 of the protocol. Its messages are those of version 1.
std::unique_ptr<Reassembler> make_reassembler(int server_version, std::uint64_t room, Audit& audit);

}  // namespace walcat::plugin::pgoutput
