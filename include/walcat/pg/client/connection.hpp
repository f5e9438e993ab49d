#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <libpq-fe.h>

#include "walcat/base/encoding.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/pg/client/dialect.hpp"
#include "walcat/pg/client/parameters.hpp"
#include "walcat/pg/client/result.hpp"
#include "walcat/pg/client/watchdog.hpp"

namespace walcat::pg {

using Handle = Owned<PGconn, PQfinish>;

/// `connect` is PQconnectdbParams or PQconnectStartParams.
Handle connect_with(decltype(PQconnectdbParams)& connect, const Keywords& parameters);

/// The server's own spelling of the encoding `name`. Throws `refused` unless walcat can read text
/// in that encoding.
std::string encoding_named(const std::string& name);

/// An open connection. It waits only through the `Waiter`, so any call that waits for the server
/// can throw `interrupted`.
class Connection {
 public:
  /// An ordinary connection may be shared through a pooler, so it sends its settings with each
  /// transaction, as SET LOCAL. An exclusive connection is an ordinary one that has its session to
  /// itself, and keeps its settings there. The other two kinds are replication connections.
  enum class Kind : std::uint8_t { ordinary, exclusive, logical, physical };

  /// `encoding` is as in ConnectionSettings.
  Connection(Handle handle, Waiter& waiter, Kind kind, std::string encoding);

  /// As in server_version_num.
  int server_version() const { return server_version_; }
  Dialect dialect() const { return dialect_of(server_version_); }
  /// Replication connections take SQL from version 10, and only if they are to a database.
  bool takes_sql() const {
    return kind_ != Kind::physical && server_version() >= since::sql_on_replication;
  }

  /// The database name that libpq connected with.
  std::string_view database() const { return PQdb(handle()); }

  bool is_open() const { return PQstatus(handle()) == CONNECTION_OK; }
  bool is_idle() const { return PQtransactionStatus(handle()) == PQTRANS_IDLE; }
  /// Removes the time limit after which `execute` throws `disconnected`. Do so only where a
  /// watchdog takes the limit's place.
  void lift_time_limit() { time_limit_ = {}; }
  /// Stops sending settings with each transaction. The session must be unshared, and set up.
  void rely_on_session() { kind_ = Kind::exclusive; }
  void set_watchdog(Parameters parameters, int pid);
  /// For a caller that does its own waiting on `watch`. Throws `disconnected` if the watchdog finds
  /// that the connection is lost.
  void check_liveness();
  /// Fires when there is something to read, or `check_liveness` should be called.
  Watch watch() const;

  /// Runs one command. Any failure, a lost connection too, is in the result.
  Result execute(const std::string& command);
  /// The same, but a failure throws "could not `purpose`".
  Result query(const std::string& command, std::string_view purpose);

  /// Runs several statements in one round trip. Returns the results that have rows, in order, and
  /// last the failure if there was one.
  std::vector<Result> execute_all(const std::string& commands, std::string_view purpose);

  /// The two halves of `execute`. `finish` gives up at the deadline, and may be called again.
  void begin(const std::string& command);
  std::optional<Result> finish(Instant deadline = never);
  /// Waits until the server has been sent all of the command that `begin` was given.
  void flush();

  /// During a COPY, puts the next whole message from libpq's buffer in `message`. Returns what
  /// PQgetCopyData does: the size, 0 if there is no message yet, -1 at the end, or -2 on failure.
  int take_copy_data(Buffer& message) const;
  /// Waits until the deadline for input or for room to send, and reads. False if the connection is
  /// lost.
  bool await_input(Instant deadline);
  /// Has libpq take in what has arrived. False if the connection is lost.
  bool read_socket();
  /// The bytes in the socket that libpq has not read yet.
  int bytes_waiting() const;
  int socket() const { return PQsocket(handle()); }

  /// Asks the server to cancel the running command, if it has begun it.
  void request_cancel();
  /// Cancels the running command and returns its result, which is a success if the command finished
  /// first. Call it after a stop signal: it allows the server `grace` to answer.
  Result cancel(std::chrono::seconds grace);

  /// `text` as an SQL string constant; nothing if it is not valid in the connection's encoding.
  std::optional<std::string> literal(const std::string& text) const;
  /// The same, but it throws.
  std::string quote(const std::string& text) const;

  /// The database's encoding or, for SQL_ASCII, the one that --encoding names. Throws `refused` if
  /// the database has a real encoding, and --encoding names another.
  Encoding server_encoding() const;
  /// Sets client_encoding to server_encoding, so that no query can fail at converting text.
  void use_server_encoding();

  std::string error_message() const;
  /// Makes a `disconnected` error that says "could not `action`", with libpq's reason.
  Error loss(std::string_view action) const;
  PGconn* handle() const { return handle_.get(); }
  Waiter& waiter() const { return *waiter_; }

 private:
  /// `failure` begins the message if the time runs out.
  Result run(const std::string& command, const std::string& failure);
  void keep(Result result);
  Result own_failure() const;
  std::string parameter(const char* name) const;

  Handle handle_;
  Waiter* waiter_;
  Kind kind_;
  std::string named_encoding_;
  int server_version_;  ///< libpq forgets it when the connection is lost.
  Duration time_limit_;
  std::unique_ptr<Watchdog> watchdog_;
  /// The results with rows that came before `outcome_`, for `execute_all`.
  std::vector<Result> earlier_;
  Result outcome_;  ///< The running command's result, so far.
};

}  // namespace walcat::pg
