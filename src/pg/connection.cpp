#include "walcat/pg/connection.hpp"

#include <array>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"

namespace walcat::pg {

Handle connect_with(decltype(PQconnectdbParams)& connect, const Parameters& parameters) {
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : parameters) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  return Handle{connect(keywords.data(), values.data(), /*expand_dbname=*/1)};
}

Connection::Connection(Handle handle, Waiter& waiter, bool has_database)
    : handle_(std::move(handle)), waiter_(&waiter), has_database_(has_database) {
  PQsetnonblocking(handle_.get(), 1);
}

Result Connection::execute(const std::string& command) {
  begin(command);
  if (auto result = finish(expiry(Clock::now(), time_limit_))) return *std::move(result);
  throw Error{ErrorKind::disconnected,
              "the server has not answered for " + readable_duration(time_limit_)};
}

Result Connection::query(const std::string& command, std::string_view purpose) {
  Result result = execute(command);
  if (result.succeeded()) return result;
  throw Error{ErrorKind::server, fmt::format("could not {}: {}", purpose, result.error_message())};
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

int Connection::take_copy_data(Buffer& message) const {
  message.reset();
  char* bytes = nullptr;
  const int size = PQgetCopyData(handle(), &bytes, /*async=*/1);
  message.reset(bytes);
  return size;
}

bool Connection::await_input(Instant deadline) {
  const short events = PQflush(handle()) > 0 ? POLLIN | POLLOUT : POLLIN;
  waiter_->await({.fd = socket(), .events = events, .deadline = deadline});
  return read_socket();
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

std::string Connection::quote(const std::string& text) const {
  if (auto quoted = literal(text)) return *std::move(quoted);
  throw Error{ErrorKind::refused, fmt::format("could not quote \"{}\": {}", text, error_message())};
}

Encoding Connection::server_encoding() const { return Encoding{parameter("server_encoding")}; }

void Connection::use_server_encoding() {
  const std::string name = parameter("server_encoding");
  if (name != parameter("client_encoding")) {
    query("SET client_encoding = " + quote(name), "set the client encoding");
  }
}

std::string Connection::parameter(const char* name) const {
  const char* const value = PQparameterStatus(handle(), name);
  return value != nullptr ? value : "";
}

std::string Connection::error_message() const {
  return std::string{trim(PQerrorMessage(handle()))};
}

Result Connection::own_failure() const {
  return Result{PQmakeEmptyPGresult(handle(), PGRES_FATAL_ERROR)};
}

}  // namespace walcat::pg
