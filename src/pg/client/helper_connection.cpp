#include "walcat/pg/client/helper_connection.hpp"

#include <sys/socket.h>

#include "walcat/base/error.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/client/session.hpp"

namespace walcat::pg {

Connection open_helper_connection(const Parameters& parameters, Waiter& waiter,
                                  Connection::Kind kind) {
  Handle handle = connect_with(PQconnectStartParams, parameters.for_connecting(waiter));
  // The stream's own connection gets the same notices, and logs them.
  PQsetNoticeProcessor(handle.get(), [](void*, const char*) {}, nullptr);

  // libpq gives no code for a failure to connect, so we look for ourselves whether bytes came.
  bool answered = false;
  const auto failure = [&](std::string_view message) {
    return Error{answered ? ErrorKind::server : ErrorKind::disconnected,
                 std::string{trim(message)}};
  };
  const Instant deadline = Clock::now() + timeouts::scaled(timeouts::helper_connect);
  for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;
       step = PQconnectPoll(handle.get())) {
    if (PQstatus(handle.get()) == CONNECTION_BAD) throw failure(PQerrorMessage(handle.get()));
    const int socket = PQsocket(handle.get());
    waiter.await(
        {socket, step == PGRES_POLLING_READING ? short{POLLIN} : short{POLLOUT}, deadline});
    if (Clock::now() >= deadline) throw failure("the server does not answer");
    char byte = 0;
    answered = answered || (step == PGRES_POLLING_READING &&
                            ::recv(socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0);
  }
  Connection connection{std::move(handle), waiter, kind, parameters.encoding};
  if (kind == Connection::Kind::ordinary) session::set_up_ordinary(connection);
  return connection;
}

}  // namespace walcat::pg
