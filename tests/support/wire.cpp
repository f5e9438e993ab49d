#include "support/wire.hpp"

#include <algorithm>

#include "support/process.hpp"

namespace walcat::test::wire {

std::string big_endian(std::uint64_t value, std::size_t size) {
  std::string bytes(size, '\0');
  for (; size > 0; value >>= 8U) bytes[--size] = static_cast<char>(value);
  return bytes;
}

std::uint64_t number(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = (value << 8U) | static_cast<unsigned char>(byte);
  return value;
}

std::string message(char type, std::string_view body) {
  return fmt::format("{}{}{}", type, big_endian(body.size() + 4, 4), body);
}

std::string row(const std::vector<std::pair<std::string, std::string>>& columns) {
  constexpr std::size_t terminator_and_type = 19;
  std::string description = big_endian(columns.size(), 2);
  std::string values = description;
  for (const auto& [name, value] : columns) {
    description.append(name).append(terminator_and_type, '\0');
    values.append(big_endian(value.size(), 4)).append(value);
  }
  return message('T', description) + message('D', values);
}

std::pair<char, std::string> receive(int socket) {
  const std::string type = read_from(socket, 1);
  if (type.empty()) return {};
  return {type.front(), receive_body(socket)};
}

std::string receive_body(int socket) {
  const std::uint64_t length = number(read_from(socket, 4));
  return read_from(socket, std::max<std::uint64_t>(length, 4) - 4);
}

}  // namespace walcat::test::wire
