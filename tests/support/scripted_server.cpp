#include "support/scripted_server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "support/cluster.hpp"
#include "support/sockets.hpp"
#include "support/wire.hpp"

namespace walcat::test {
using namespace std::string_literals;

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
  wire::receive_body(client_.get());
  send('R', wire::big_endian(0, 4));
  send('S', "server_version\0"s + "9.6.24\0"s);
  send('Z', "I");

  if (const auto command = expect_command(); command != "IDENTIFY_SYSTEM") {
    throw std::runtime_error{"expected IDENTIFY_SYSTEM, not " + command};
  }
  send_all(
      client_.get(),
      wire::row(
          {{"systemid", "42"}, {"timeline", "1"}, {"xlogpos", "1/0"}, {"dbname", "postgres"}}));
  complete_command();
}

std::string ScriptedServer::expect_command() {
  const auto [type, body] = wire::receive(client_.get());
  if (type != 'Q') throw std::runtime_error{"expected a command"};
  return body.substr(0, body.size() - 1);
}

void ScriptedServer::complete_command() {
  send('C', "SELECT\0"s);
  send('Z', "I");
}

void ScriptedServer::begin_copy() { send('W', wire::big_endian(0, 3)); }

void ScriptedServer::send_copy_data(const std::string& bytes) { send('d', bytes); }

std::optional<ScriptedServer::Status> ScriptedServer::next_status() {
  const auto [type, body] = wire::receive(client_.get());
  if (type != 'd') return std::nullopt;
  if (body.size() != 34 || body.front() != 'r') throw std::runtime_error{"expected a status"};
  return Status{Lsn{wire::number(body.substr(1, 8))}, Lsn{wire::number(body.substr(9, 8))}};
}

void ScriptedServer::end_copy() {
  send('c', "");
  complete_command();
}

std::string ScriptedServer::xlog_data(Lsn start, const std::string& payload) {
  const std::string position = wire::big_endian(start.value(), 8);
  return fmt::format("w{0}{0}{1}{2}", position, wire::big_endian(0, 8), payload);
}

std::string ScriptedServer::keepalive(Lsn wal_end, bool reply_requested) {
  return fmt::format("k{}{}", wire::big_endian(wal_end.value(), 8),
                     wire::big_endian(reply_requested ? 1 : 0, 9));
}

void ScriptedServer::send(char type, const std::string& body) {
  send_all(client_.get(), wire::message(type, body));
}

}  // namespace walcat::test
