#include "walcat/pg/client/connection.hpp"

#include <sys/ioctl.h>

#include <array>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/base/units.hpp"
#include "walcat/pg/client/session.hpp"

namespace walcat::pg {

Handle connect_with(decltype(PQconnectdbParams)& connect, const Keywords& parameters) {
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

std::string encoding_named(const std::string& name) {
  const int id = pg_char_to_encoding(name.c_str());
  std::string spelling = pg_encoding_to_char(id);
  if (id < 0 || spelling == "MULE_INTERNAL") {
    throw Error{ErrorKind::refused,
                fmt::format("invalid value \"{}\" for option --encoding", printable(name)),
                "Give an encoding as PostgreSQL names it, such as LATIN1, WIN1252 or EUC_JP."};
  }
  if (pg_valid_server_encoding_id(id) == 0) {
    throw Error{
        ErrorKind::refused,
        fmt::format("--encoding cannot be {}, whose characters can contain ASCII bytes", spelling),
        "The server takes those bytes for quotes, backslashes and the like. Without --encoding, "
        "--format=json keeps the bytes of such values."};
  }
  return spelling;
}

Connection::Connection(Handle handle, Waiter& waiter, Kind kind, std::string encoding)
    : handle_(std::move(handle)),
      waiter_(&waiter),
      kind_(kind),
      named_encoding_(std::move(encoding)),
      server_version_(PQserverVersion(handle_.get())),
      time_limit_(timeouts::scaled(timeouts::query)) {
  PQsetnonblocking(handle_.get(), 1);
}

void Connection::set_watchdog(Parameters parameters, int pid) {
  watchdog_ = std::make_unique<Watchdog>(std::move(parameters), pid);
}

void Connection::check_liveness() {
  if (watchdog_) watchdog_->check(Clock::now());
}

Watch Connection::watch() const {
  return {.fd = socket(), .deadline = watchdog_ ? watchdog_->deadline() : never};
}

Result Connection::execute(const std::string& command) { return run(command, {}); }

Result Connection::query(const std::string& command, std::string_view purpose) {
  const std::string failure = fmt::format("could not {}: ", purpose);
  Result result = run(command, failure);
  if (result.succeeded()) return result;
  throw Error{ErrorKind::server, failure + result.error_message()};
}

std::vector<Result> Connection::execute_all(const std::string& commands, std::string_view purpose) {
  Result last = run(commands, fmt::format("could not {}: ", purpose));
  std::vector<Result> all = std::exchange(earlier_, {});
  if (last.status() != PGRES_COMMAND_OK) all.push_back(std::move(last));
  return all;
}

Result Connection::run(const std::string& command, const std::string& failure) {
  begin(command);
  if (auto result = finish(expiry(Clock::now(), time_limit_))) return *std::move(result);
  throw Error{ErrorKind::disconnected, fmt::format("{}the server has not answered for {}", failure,
                                                   readable_duration(time_limit_))};
}

void Connection::begin(const std::string& command) {
  const bool needs_settings =
      kind_ == Kind::ordinary && is_idle() && server_version_ >= since::lock_timeout;
  const std::string text =
      needs_settings ? session::for_transaction(server_version_) + command : command;
  earlier_.clear();
  outcome_ = PQsendQuery(handle(), text.c_str()) != 0 ? Result{} : own_failure();
  if (watchdog_) watchdog_->note_contact();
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
    // During a COPY, PQgetResult returns this result again and again, and never null.
    const ExecStatusType status = next.status();
    if (status == PGRES_COPY_BOTH || status == PGRES_COPY_IN || status == PGRES_COPY_OUT) {
      return next;
    }
    keep(std::move(next));
  }
}

void Connection::flush() {
  const Instant deadline = expiry(Clock::now(), time_limit_);
  while (PQflush(handle()) > 0) {
    if (Clock::now() >= deadline)
      throw Error{ErrorKind::disconnected, "the server does not take the command"};
    waiter_->await({.fd = socket(), .events = POLLOUT, .deadline = deadline});
  }
}

int Connection::take_copy_data(Buffer& message) const {
  message.reset();
  char* bytes = nullptr;
  const int size = PQgetCopyData(handle(), &bytes, /*async=*/1);
  message.reset(bytes);
  return size;
}

bool Connection::read_socket() {
  // Any bytes count as a sign of life, because one whole message can take minutes to arrive.
  if (watchdog_ && !watchdog_->has_noted_contact() && bytes_waiting() > 0)
    watchdog_->note_contact();
  return PQconsumeInput(handle()) != 0;
}

int Connection::bytes_waiting() const {
  int size = 0;
  return ::ioctl(socket(), FIONREAD, &size) == 0 ? size : 0;
}

bool Connection::await_input(Instant deadline) {
  check_liveness();
  const short events = PQflush(handle()) > 0 ? POLLIN | POLLOUT : POLLIN;
  waiter_->await(
      {.fd = socket(), .events = events, .deadline = std::min(deadline, watch().deadline)});
  // Read twice with TLS, whose library can keep the end of a record where poll() cannot see it.
  return read_socket() && (PQsslInUse(handle()) == 0 || PQisBusy(handle()) == 0 || read_socket());
}

void Connection::keep(Result result) {
  // Keep the first error, which is the cause. Without one, keep the result that has rows.
  if (!outcome_ || (outcome_.succeeded() && result.status() != PGRES_COMMAND_OK)) {
    if (outcome_.status() == PGRES_TUPLES_OK) earlier_.push_back(std::move(outcome_));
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

Result Connection::cancel(std::chrono::seconds grace) {
  waiter_->allow(grace);
  // The server ignores a cancel request that arrives before the command, so repeat the request.
  for (;;) {
    request_cancel();
    if (auto result = finish(Clock::now() + std::chrono::milliseconds{200}))
      return *std::move(result);
  }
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

Encoding Connection::server_encoding() const {
  const std::string own = parameter("server_encoding");
  if (named_encoding_.empty()) return Encoding{own};
  // libpq forgets the parameter when it closes a connection.
  if (own.empty() || own == "SQL_ASCII" || own == named_encoding_) return Encoding{named_encoding_};
  throw Error{
      ErrorKind::refused,
      fmt::format("--encoding is {}, but the database has the encoding {}", named_encoding_, own),
      "Leave it out. It is only for a database whose encoding is SQL_ASCII."};
}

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

Error Connection::loss(std::string_view action) const {
  return {ErrorKind::disconnected, fmt::format("could not {}: {}", action, error_message())};
}

Result Connection::own_failure() const {
  return Result{PQmakeEmptyPGresult(handle(), PGRES_FATAL_ERROR)};
}

}  // namespace walcat::pg
