#pragma once

#include <string>
#include <string_view>

#include "walcat/base/descriptor.hpp"

// TCP on the tests' port of a loopback address.
namespace walcat::test {

Descriptor listen_on(const std::string& address);
/// Not open if nobody listens there.
Descriptor connect_to(const std::string& address);
/// False if the peer is gone.
bool send_all(int socket, std::string_view bytes);
/// Has the kernel drop every packet for the socket, as a dead network would.
void deafen(int socket);

}  // namespace walcat::test
