#pragma once

#include <memory>
#include <optional>
#include <string>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/programs.hpp"
#include "support/sql.hpp"
#include "walcat/base/lsn.hpp"

namespace walcat::test {

/// A loopback address that nothing else uses, so that the port can be the same everywhere.
std::string fresh_address();
inline constexpr int test_port = 25432;

/// A running throw-away server with wal_level = logical that trusts everyone. Autovacuum comes
/// round every second.
class Cluster {
 public:
  struct Options {
    std::string bin;  ///< The system's server if empty.
    std::string settings;
    /// If given, initdb runs with these. Otherwise all clusters of a version are copies of one,
    /// which is quicker, and so they have the same system identifier.
    std::optional<Words> initdb;
    /// Begin as a streaming standby of this one.
    Cluster* primary = nullptr;
  };

  explicit Cluster(const Options& options);
  Cluster() : Cluster(Options{}) {}
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  const std::string& host() const { return host_; }
  std::string socket_dir() const { return folder_.path(); }
  std::string data_dir() const { return folder_ / "data"; }
  std::string conninfo() const;
  /// PGHOST, PGPORT and PGUSER.
  Environment environment() const;
  std::string log() const { return server_->err(); }
  int major_version() const;

  void start();
  /// Returns the server, for waiting. SIGINT is a fast shutdown, SIGQUIT an immediate one.
  Process& begin_stop(int signal);
  void stop(int signal = SIGINT) { begin_stop(signal).wait(); }
  /// Adds to postgresql.conf and restarts.
  void configure(const std::string& settings);
  /// Needs no restart. Turning it off waits for its workers to end.
  void set_autovacuum(bool on);
  /// Replaces pg_hba.conf, but for local superusers, and restarts.
  void authenticate_by(const std::string& rules);
  /// Restarts with TLS on or off. The certificate is server.crt in the data folder.
  void use_tls(bool on);
  void promote();

  Sql& session();
  std::string sql(const std::string& statements) { return session()(statements); }
  Lsn lsn(const std::string& query);
  /// The end of all that has been done so far, which is flushed.
  Lsn wal_end();

  /// A plugin other than pgoutput turns autovacuum off. Such a plugin prints each ANALYZE as an
  /// empty transaction, so two readings of one slot would differ by chance.
  void create_slot(const std::string& slot, const std::string& plugin = "test_decoding");
  void copy_slot(const std::string& from, const std::string& to);
  /// An expression over the slot's row in pg_replication_slots; empty if there is none.
  std::string slot(const std::string& slot, const std::string& expression);
  Lsn confirmed(const std::string& slot);
  bool active(const std::string& slot) { return this->slot(slot, "active") == "t"; }
  void terminate_walsender(const std::string& slot);

 private:
  void create_data_dir(const Options& options);

  TempDir folder_;
  std::string bin_;
  std::string host_;
  bool returns_data_dir_ = false;
  std::unique_ptr<Process> server_;
  std::optional<Sql> session_;
};

}  // namespace walcat::test
