#include "support/scripted_server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "support/cluster.hpp"
#include "support/sockets.hpp"

namespace walcat::test {
namespace {

using namespace std::string_literals;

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

}  // namespace

ScriptedServer::ScriptedServer() : host_(fresh_address()), listener_(listen_on(host_)) {}

Environment ScriptedServer::environment() const {
  return {{"PGHOST", host_},
          {"PGPORT", std::to_string(test_port)},
          {"PGUSER", "postgres"},
          {"PGSSLMODE", "disable"},
          {"PGGSSENCMODE", "disable"}};
}

void ScriptedServer::accept() {
  pollfd knocking{.fd = listener_.get(), .events = POLLIN};
  await([&] { return ::poll(&knocking, 1, 0) == 1; });
  client_ = Descriptor{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
  receive_body();
  send('R', big_endian(0, 4));
  send('S', "server_version\0"s + "9.6.24\0"s);
  send('Z', "I");

  if (const auto command = expect_command(); command != "IDENTIFY_SYSTEM") {
    throw std::runtime_error{"expected IDENTIFY_SYSTEM, not " + command};
  }
  send_row({{"systemid", "42"}, {"timeline", "1"}, {"xlogpos", "1/0"}, {"dbname", "postgres"}});
  complete_command();
}

std::string ScriptedServer::expect_command() {
  const auto [type, body] = receive();
  if (type != 'Q') throw std::runtime_error{"expected a command"};
  return body.substr(0, body.size() - 1);
}

void ScriptedServer::complete_command() {
  send('C', "SELECT\0"s);
  send('Z', "I");
}

void ScriptedServer::begin_copy() { send('W', big_endian(0, 3)); }

void ScriptedServer::send_copy_data(const std::string& bytes) { send('d', bytes); }

std::optional<ScriptedServer::Status> ScriptedServer::next_status() {
  const auto [type, body] = receive();
  if (type != 'd') return std::nullopt;
  if (body.size() != 34 || body.front() != 'r') throw std::runtime_error{"expected a status"};
  return Status{Lsn{number(body.substr(1, 8))}, Lsn{number(body.substr(9, 8))}};
}

void ScriptedServer::end_copy() {
  send('c', "");
  complete_command();
}

std::string ScriptedServer::xlog_data(Lsn start, const std::string& payload) {
  const std::string position = big_endian(start.value(), 8);
  return fmt::format("w{0}{0}{1}{2}", position, big_endian(0, 8), payload);
}

std::string ScriptedServer::keepalive(Lsn wal_end, bool reply_requested) {
  return fmt::format("k{}{}", big_endian(wal_end.value(), 8),
                     big_endian(reply_requested ? 1 : 0, 9));
}

std::pair<char, std::string> ScriptedServer::receive() {
  const std::string type = read_from(client_.get(), 1);
  if (type.empty()) return {};
  return {type.front(), receive_body()};
}

std::string ScriptedServer::receive_body() {
  const std::uint64_t length = number(read_from(client_.get(), 4));
  return read_from(client_.get(), length - 4);
}

void ScriptedServer::send(char type, const std::string& body) {
  send_all(client_.get(), fmt::format("{}{}{}", type, big_endian(body.size() + 4, 4), body));
}

void ScriptedServer::send_row(const std::vector<std::pair<std::string, std::string>>& columns) {
  constexpr std::size_t terminator_and_type = 19;
  std::string description = big_endian(columns.size(), 2);
  std::string row = description;
  for (const auto& [name, value] : columns) {
    description.append(name).append(terminator_and_type, '\0');
    row.append(big_endian(value.size(), 4)).append(value);
  }
  send('T', description);
  send('D', row);
}

}  // namespace walcat::test
