// Behind a real PgBouncer that has one server connection for all its clients.
#include "support/decoding.hpp"

namespace walcat::test {
namespace {

/// The parameter says whether PgBouncer ignores `replication`, which by default it refuses.
class Pooler : public DecodingTest, public ::testing::WithParamInterface<bool> {
 protected:
  Pooler() {
    db.set_autovacuum(false);  // Or creating a slot would, and so change a setting.
    give_to_server_user(home.path());
    write_file(home / "users", R"("postgres" "")");
    write_file(
        home / "ini",
        fmt::format("[databases]\npostgres = host={} port={}\n[pgbouncer]\nlisten_addr = {}\n"
                    "listen_port = {}\nunix_socket_dir =\nauth_type = trust\nauth_file = {}\n"
                    "pool_mode = transaction\ndefault_pool_size = 1\n{}\n",
                    db.host(), test_port, host, test_port, home / "users",
                    GetParam() ? "ignore_startup_parameters = replication" : ""));
    for (const char* name : {"users", "ini"}) give_to_server_user(home / name);
    pooler = std::make_unique<Process>(Words{"/usr/sbin/pgbouncer", home / "ini"},
                                       Launch{.as_server_user = true});
    pooler->await_message("process up");
    before = applications_view();
  }

  void TearDown() override { EXPECT_EQ(applications_view(), before); }

  /// Of the shared connection: its process, its settings and the libraries that define any.
  std::string applications_view() const {
    return Sql{fmt::format("host={} port={} user=postgres", host, test_port)}(
        "SELECT pg_backend_pid() || (SELECT count(*) FROM t)::text || string_agg(name || '=' || "
        "setting, ' ') "
        "FROM pg_settings WHERE name <> 'application_name'");
  }

  Outcome pooled(const Words& words) const {
    Launch how = launch();
    how.environment["XDG_STATE_HOME"] = folder.path();
    how.environment["PGCLIENTENCODING"] = "LATIN1";
    return test::run(Words{walcat_program(), "-h", host} + words, how);
  }

  TempDir home;
  std::string host = fresh_address();
  std::unique_ptr<Process> pooler;
  std::string before;
};

INSTANTIATE_TEST_SUITE_P(, Pooler, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Ignoring" : "Default"; });

TEST_P(Pooler, TheActionsForCronWorkAndLeaveNothing) {
  for (const char* name : {"a", "b", "c", "d"}) db.create_slot(name);
  db.sql("CREATE TABLE something_to_read ()");
  EXPECT_EQ(jq(".slot", pooled({"--list-slots", "--format=json"}).out), "a b c d");
  EXPECT_EQ(pooled({"--drop-slot", "-Sa", "--force"}), silent_success);
  EXPECT_EQ(pooled({"--drop-slot", "-Sb", "--if-exists"}), silent_success);
  EXPECT_EQ(pooled({"--drop-slot", "-Sc", "-dpostgres"}), silent_success);
  EXPECT_THAT(pooled({"--drop-slot", "-Sc"}), exits(1, "does not exist"));
  for (int look = 0; look < 2; ++look)
    EXPECT_THAT(pooled({"--prune-slots", "-S*", "--inactive-for=0"}), exits(0));
  EXPECT_EQ(slots(), "");
}

TEST_P(Pooler, IsFoundByACheck) {
  const Outcome outcome = pooled({"--check", "-Ptest_decoding", "--format=json"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(jq(R"(.findings[] | select(.level == "critical") | .check)", outcome.out), "pooler");
}

TEST_P(Pooler, AStreamGetsAHintToConnectDirectly) {
  for (const Words& mode : {Words{}, Words{"--format=json", "--snapshot"}}) {
    EXPECT_THAT(pooled(Words{"-dpostgres", "-Ss", "--create-slot", "--start", "-f-"} + mode),
                exits(1, "Connect directly"));
  }
}

}  // namespace
}  // namespace walcat::test
