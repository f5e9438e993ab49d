#include "walcat/pg/connection.hpp"

#include <array>

#include "walcat/base/text.hpp"

namespace walcat::pg {

Connection::Connection(Handle handle, Waiter& waiter, bool has_database)
    : handle_(std::move(handle)), waiter_(&waiter), has_database_(has_database) {
  PQsetnonblocking(handle_.get(), 1);
}

Result Connection::execute(const std::string& command) {
  begin(command);
  return finish().value_or(Result{});
}

void Connection::begin(const std::string& command) {
  outcome_ = PQsendQuery(handle(), command.c_str()) != 0 ? Result{} : own_failure();
}

std::optional<Result> Connection::finish(Instant deadline) {
  for (;;) {
    if (PQisBusy(handle()) != 0) {
      if (Clock::now() >= deadline) return std::nullopt;
      if (await_input(deadline)) continue;
      keep(own_failure());
      return std::move(outcome_);
    }
    Result next{PQgetResult(handle())};
    if (!next) return std::move(outcome_);
    // In a copy libpq repeats this result for ever.
    const ExecStatusType status = next.status();
    if (status == PGRES_COPY_BOTH || status == PGRES_COPY_IN || status == PGRES_COPY_OUT) {
      return next;
    }
    keep(std::move(next));
  }
}

bool Connection::await_input(Instant deadline) {
  const short events = PQflush(handle()) > 0 ? POLLIN | POLLOUT : POLLIN;
  waiter_->await({.fd = PQsocket(handle()), .events = events, .deadline = deadline});
  return PQconsumeInput(handle()) != 0;
}

void Connection::keep(Result result) {
  // The first error is the cause; of successes, the one with rows says most.
  if (!outcome_ || (outcome_.succeeded() && result.status() != PGRES_COMMAND_OK)) {
    outcome_ = std::move(result);
  }
}

void Connection::request_cancel() {
  const std::shared_ptr<PGcancel> cancel{PQgetCancel(handle()), PQfreeCancel};
  waiter_->await_call([cancel] {
    std::array<char, 256> ignored{};
    PQcancel(cancel.get(), ignored.data(), ignored.size());
  });
}

std::optional<std::string> Connection::literal(const std::string& text) const {
  const Buffer quoted{PQescapeLiteral(handle(), text.c_str(), text.size())};
  if (!quoted) return std::nullopt;
  return quoted.get();
}

std::string Connection::error_message() const {
  return std::string{trim(PQerrorMessage(handle()))};
}

Result Connection::own_failure() const {
  return Result{PQmakeEmptyPGresult(handle(), PGRES_FATAL_ERROR)};
}

}  // namespace walcat::pg
