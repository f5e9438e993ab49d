#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Messages of PostgreSQL's protocol, for tests that play a server.
namespace walcat::test::wire {

std::string big_endian(std::uint64_t value, std::size_t size);
/// Reads big-endian bytes.
std::uint64_t number(std::string_view bytes);

std::string message(char type, std::string_view body);
/// A RowDescription and a DataRow, for these names and values.
std::string row(const std::vector<std::pair<std::string, std::string>>& columns);

/// The type and the body; type 0 if the peer has left.
std::pair<char, std::string> receive(int socket);
/// For a startup packet, which has no type.
std::string receive_body(int socket);

}  // namespace walcat::test::wire
