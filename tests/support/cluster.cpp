#include "support/cluster.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include <fmt/core.h>

#include "support/data_dirs.hpp"
#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

namespace fs = std::filesystem;

void as_server_user(const Words& command) { must_run(command, {.as_server_user = true}); }

/// What pg_basebackup -R does, for an idle primary of version 15 or later.
void copy_as_standby(const Cluster& primary, const std::string& data) {
  Sql session{primary.conninfo()};
  session("SELECT pg_backup_start('standby', true)");
  as_server_user({"cp", "-a", primary.data_dir(), data});
  write_file(data + "/backup_label", session("SELECT labelfile FROM pg_backup_stop(false)"));
  as_server_user({"cp", "-a", primary.data_dir() + "/pg_wal", data});
  as_server_user({"find", data + "/pg_replslot", "-mindepth", "1", "-delete"});
  fs::remove(data + "/postmaster.pid");
  write_file(data + "/standby.signal", "");
  append_file(data + "/postgresql.auto.conf",
              fmt::format("primary_conninfo = '{}'\n", primary.conninfo()));
  for (const char* file : {"/backup_label", "/standby.signal"}) give_to_server_user(data + file);
}

}  // namespace

std::string fresh_address() {
  static std::atomic<unsigned> made = 0;
  const auto pid = static_cast<unsigned>(::getpid());
  return fmt::format("127.{}.{}.{}", 1 + (pid / 250 % 250), pid % 250, 1 + (made++ % 250));
}

Cluster::Cluster(const Options& options)
    : bin_(options.bin.empty() ? system_server() : options.bin), host_(fresh_address()) {
  give_to_server_user(folder_.path());
  // A standby's feedback comes too late to keep a vacuum from invalidating its new slots.
  if (options.primary != nullptr) options.primary->set_autovacuum(false);
  create_data_dir(options);
  std::string settings = fmt::format(
      "listen_addresses = '{}'\nport = {}\nunix_socket_directories = '{}'\n"
      "wal_level = logical\nmax_wal_senders = 20\nmax_replication_slots = 20\n"
      "max_prepared_transactions = 10\nfsync = off\nshared_buffers = 32MB\n"
      "autovacuum_naptime = 1s\nautovacuum_vacuum_cost_delay = 0\n",
      host_, test_port, socket_dir());
  // Servers that do not know this setting would not start with it.
  const std::string config = data_dir() + "/postgresql.conf";
  if (contains(read_file(config), "output_plugin_libraries")) {
    settings += "output_plugin_libraries = 'test_decoding,pgoutput,wal2json,decoderbufs'\n";
  }
  append_file(config, settings + options.settings + "\n");
  start();
}

Cluster::~Cluster() {
  try {
    stop(SIGQUIT);
    if (returns_data_dir_) return_data_dir(bin_, data_dir());
  } catch (const std::exception& error) {
    static_cast<void>(std::fputs(error.what(), stderr));
  }
}

void Cluster::create_data_dir(const Options& options) {
  if (options.primary != nullptr && !fs::exists(bin_ + "/pg_basebackup")) {
    copy_as_standby(*options.primary, data_dir());
  } else if (options.primary != nullptr) {
    as_server_user({bin_ + "/pg_basebackup", "-N", "-R", "-c", "fast", "-D", data_dir(), "-d",
                    options.primary->conninfo()});
  } else if (options.initdb) {
    initdb(bin_, data_dir(), *options.initdb);
  } else {
    take_data_dir(bin_, data_dir());
    returns_data_dir_ = true;
  }
}

std::string Cluster::conninfo() const {
  return fmt::format("host={} port={} user=postgres dbname=postgres", socket_dir(), test_port);
}

Environment Cluster::environment() const {
  return {{"PGHOST", host_}, {"PGPORT", std::to_string(test_port)}, {"PGUSER", "postgres"}};
}

int Cluster::major_version() const { return std::stoi(read_file(data_dir() + "/PG_VERSION")); }

void Cluster::start() {
  server_ = std::make_unique<Process>(Words{bin_ + "/postgres", "-D", data_dir()},
                                      Launch{.as_server_user = true});
  server_->await_message("ready to accept");
}

Process& Cluster::begin_stop(int signal) {
  session_.reset();
  server_->signal(signal);
  return *server_;
}

void Cluster::configure(const std::string& settings) {
  stop();
  append_file(data_dir() + "/postgresql.conf", settings + "\n");
  start();
}

void Cluster::set_autovacuum(bool on) {
  append_file(data_dir() + "/postgresql.conf", fmt::format("autovacuum = {}\n", on));
  sql("SELECT pg_reload_conf()");
  await([&] {
    return on || sql("SELECT 1 FROM pg_stat_activity WHERE backend_type ~ '^autovacuum'").empty();
  });
}

void Cluster::authenticate_by(const std::string& rules) {
  write_file(data_dir() + "/pg_hba.conf", "local all postgres trust\n" + rules + "\n");
  configure("");
}

void Cluster::use_tls(bool on) {
  if (on) {
    as_server_user({"openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj",
                    "/CN=" + host_, "-keyout", data_dir() + "/server.key", "-out",
                    data_dir() + "/server.crt"});
  }
  configure(on ? "ssl = on" : "ssl = off");
}

void Cluster::promote() { as_server_user({bin_ + "/pg_ctl", "-w", "-D", data_dir(), "promote"}); }

Sql& Cluster::session() { return session_ ? *session_ : session_.emplace(conninfo()); }

Lsn Cluster::lsn(const std::string& query) { return Lsn::parse(sql(query)).value_or(Lsn{}); }

Lsn Cluster::wal_end() { return lsn("SELECT pg_current_wal_flush_lsn()"); }

void Cluster::create_slot(const std::string& slot, const std::string& plugin) {
  if (plugin != "pgoutput") set_autovacuum(false);
  sql(fmt::format("SELECT pg_create_logical_replication_slot('{}', '{}')", slot, plugin));
}

void Cluster::copy_slot(const std::string& from, const std::string& to) {
  sql(fmt::format("SELECT pg_copy_logical_replication_slot('{}', '{}')", from, to));
}

std::string Cluster::slot(const std::string& slot, const std::string& expression) {
  return sql(
      fmt::format("SELECT {} FROM pg_replication_slots WHERE slot_name = '{}'", expression, slot));
}

Lsn Cluster::confirmed(const std::string& slot) {
  return Lsn::parse(this->slot(slot, "confirmed_flush_lsn")).value_or(Lsn{});
}

void Cluster::terminate_walsender(const std::string& slot) {
  this->slot(slot, "pg_terminate_backend(active_pid)");
}

}  // namespace walcat::test
