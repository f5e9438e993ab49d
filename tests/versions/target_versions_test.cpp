// --to=postgresql: from old sources, between major versions, behind a pooler and over TLS.
#include <thread>

#include "support/targets.hpp"

namespace walcat::test {
namespace {

class TargetOfVersion : public TargetTest {
 protected:
  TargetOfVersion(int from, int to)
      : TargetTest({.bin = server_of_version(from)}, {.bin = server_of_version(to)}) {}

  /// Waits until the target is equal, and fails at once if the feed ends instead.
  void await_equal_under(Process& live) {
    holds_for(patience, [&] { return live.running() && !differences().empty(); });
    ASSERT_EQ(differences(), "") << live.err();
  }
};

struct Move {
  int from = 0;
  int to = 0;
};

class TargetVersions : public TargetOfVersion, public ::testing::WithParamInterface<Move> {
 protected:
  TargetVersions() : TargetOfVersion(GetParam().from, GetParam().to) {
    // The float needs 16 digits, and has the same text in all versions.
    db.sql(R"(
      CREATE TYPE mood AS ENUM ('calm');
      CREATE TABLE item (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, m mood DEFAULT 'calm',
                         n int, f float8, label text);
      INSERT INTO item (n, f, label) SELECT g, 123456789012345.5, 'é' FROM generate_series(1, 9) g;
      CREATE TABLE word (w text COLLATE "C" PRIMARY KEY);
      INSERT INTO word SELECT md5(g::text) FROM generate_series(1, 1500) g;
      CREATE TABLE keyless (n int, j json); ALTER TABLE keyless REPLICA IDENTITY FULL;
      INSERT INTO keyless SELECT g % 3, '{}' FROM generate_series(1, 9) g;
      CREATE TABLE log (day int NOT NULL, id serial) PARTITION BY RANGE (day);
      CREATE TABLE log_1 PARTITION OF log (PRIMARY KEY (id)) FOR VALUES FROM (MINVALUE) TO (10);
      INSERT INTO log VALUES (1), (2))");
    insert(1500);
    if (GetParam().from >= 13) add_root();
    if (std::min(GetParam().from, GetParam().to) >= 12) add_generated_columns();
  }

  void add_root() {
    const std::string tables = R"(
      CREATE TABLE tree (id int NOT NULL {}, v text) PARTITION BY RANGE (id);
      CREATE TABLE tree_1 PARTITION OF tree FOR VALUES FROM (0) TO (10);
      CREATE TABLE tree_2 PARTITION OF tree FOR VALUES FROM (10) TO (20))";
    db.sql(fmt::format(fmt::runtime(tables), "PRIMARY KEY"));
    target(fmt::format(fmt::runtime(tables), ""));
    db.sql(
        "INSERT INTO tree VALUES (1), (11); "
        "CREATE PUBLICATION roots FOR TABLE tree WITH (publish_via_partition_root)");
    options.emplace_back("--publication=roots");
    changes.emplace_back("UPDATE tree SET id = 12 WHERE id = 1; INSERT INTO tree VALUES (2)");
  }

  void add_generated_columns() {
    db.sql("CREATE TABLE sums (id int PRIMARY KEY, s int GENERATED ALWAYS AS (id * 2) STORED)");
    if (GetParam().from >= 18) {
      db.sql(
          "ALTER TABLE sums ADD v int GENERATED ALWAYS AS (id * 3) VIRTUAL; "
          "ALTER PUBLICATION everything SET (publish_generated_columns = stored)");
    }
    db.sql("INSERT INTO sums VALUES (1), (2)");
    changes.emplace_back("UPDATE sums SET id = 3 WHERE id = 1; INSERT INTO sums VALUES (4)");
  }

  void write_until(const std::stop_token& stop) const {
    for (Sql session{db.conninfo()}; !stop.stop_requested(); std::this_thread::sleep_for(10ms)) {
      session(
          "INSERT INTO t (v) VALUES ('new'); DELETE FROM t WHERE id = (SELECT min(id) FROM t); "
          "UPDATE keyless SET n = n + 1 WHERE n % 2 = 0; INSERT INTO keyless VALUES (0)");
    }
  }

  Words options;
  /// Each is a transaction.
  Words changes{
      "ALTER TABLE item ADD price int NOT NULL DEFAULT 5; INSERT INTO item (price) VALUES (6)",
      "ALTER TABLE item RENAME label TO name; UPDATE item SET name = 'x' WHERE id = 1",
      "ALTER TABLE item ALTER n TYPE bigint USING n + 1",
      "ALTER TYPE mood ADD VALUE 'angry' BEFORE 'calm'",
      "UPDATE item SET m = 'angry' WHERE id = 2",
      "CREATE TABLE later (id serial PRIMARY KEY); INSERT INTO later DEFAULT VALUES",
      "CREATE TABLE log_2 PARTITION OF log (PRIMARY KEY (id)) FOR VALUES FROM (10) TO (20)",
      "INSERT INTO log VALUES (11); DELETE FROM log WHERE day = 1",
      "TRUNCATE word",
      "TRUNCATE t; INSERT INTO t VALUES (1500, 'again')"};
};

INSTANTIATE_TEST_SUITE_P(, TargetVersions,
                         ::testing::Values(Move{10, 19}, Move{13, 18}, Move{18, 13}, Move{19, 10}),
                         [](const auto& test) {
                           return fmt::format("From{}To{}", test.param.from, test.param.to);
                         });

TEST_P(TargetVersions, TheCopyIsMadeUnderWritesAndFollowsDdl) {
  EXPECT_THAT(out_of(run(feed(options + Words{"--dry-run"}))),
              HasSubstr(R"(CREATE TABLE "public"."item")"));
  const Outcome checked = run(feed(options + Words{"--check"}));
  EXPECT_EQ(checked.err, "");
  EXPECT_LT(checked.status, 2) << checked.out;

  std::jthread writer{[this](const std::stop_token& stop) { write_until(stop); }};
  Process live{feed(options + Words{"--verbose"}), hurried()};
  live.await_message(R"(rows of table "public.keyless")");
  writer = {};
  ASSERT_NO_FATAL_FAILURE(await_equal_under(live));
  EXPECT_THAT(verify(options), exits(0));

  for (const std::string& statements : changes) db.sql(statements);
  ASSERT_NO_FATAL_FAILURE(await_equal_under(live));
  EXPECT_THAT(live.stop(), exits(0));
  EXPECT_THAT(live.err(), Not(HasSubstr("leaves out some operations")));

  EXPECT_EQ(catch_up(options), 0U);
  for (const std::string table : {"item", "t", "later"}) {
    const std::string next =
        fmt::format("SELECT nextval(pg_get_serial_sequence('{}', 'id'))", table);
    EXPECT_EQ(target(next), db.sql(next)) << table;
  }
}

class TargetFrom10To19 : public TargetOfVersion {
 protected:
  TargetFrom10To19() : TargetOfVersion(10, 19) {}
};

TEST_F(TargetFrom10To19, IsVerifiedAndCutOverAlthoughTheServersPrintFloatsDifferently) {
  db.sql(R"(
    CREATE TYPE pair AS (f float4, v text);
    CREATE TABLE floats (f float8 PRIMARY KEY, list float4[], p point, both_parts pair);
    INSERT INTO floats SELECT g / 10.0, '{0.1}', '(0.1,0.3)', '(0.1,0.10)' FROM generate_series(1, 9) g)");
  ASSERT_THAT(drain(), exits(0));
  db.sql("UPDATE floats SET f = f + 1, list = '{0.7}' WHERE f < 0.35");
  EXPECT_THAT(verify(), exits(0));
  {
    const auto live = start(feed({"-F1"}));
    target("UPDATE floats SET p = '(0.1,0.30000000000000004)' WHERE f = 0.9");
    EXPECT_THAT(verify().out, HasSubstr("  different: (f)=(0.9)\n  columns that differ: p\n"));
    EXPECT_THAT(verify({"--repair"}), exits(1, "PostgreSQL 14 or later"));
    live->stop();
  }
  db.sql("UPDATE floats SET p = '(1,1)'");
  EXPECT_THAT(run(feed({"--cutover"})), exits(0));
  EXPECT_EQ(slots(), "s");
}

class TargetFrom10 : public TargetOfVersion {
 protected:
  TargetFrom10() : TargetOfVersion(10, 13) {}
};

TEST_F(TargetFrom10, ATableThatJoinsDuringATransactionLosesNoLaterChange) {
  db.sql("CREATE TABLE joining (id int PRIMARY KEY)");
  publication = "p";
  Process live{feed({"--verbose"}), hurried()};
  live.await_message(R"(rows of table "public.t")");

  Sql open{db.conninfo()};
  open("BEGIN; INSERT INTO joining VALUES (1)");
  db.sql("ALTER PUBLICATION p ADD TABLE joining");
  live.await_message("has to wait");
  insert(1);
  await([&] { return target("SELECT count(*) FROM t") == "1"; });
  open("COMMIT");
  ASSERT_NO_FATAL_FAILURE(await_equal_under(live));

  db.sql("INSERT INTO joining VALUES (2); INSERT INTO t DEFAULT VALUES");
  await([&] { return target("SELECT count(*) FROM t") == "2"; });
  EXPECT_EQ(differences(), "");
}

TEST_F(TargetFrom10, ATruncateReachesTheTargetAlthoughItIsNotStreamed) {
  db.sql("CREATE TABLE keyless (v text); INSERT INTO keyless VALUES ('old')");
  insert(3);
  EXPECT_THAT(drain({"--jobs=2"}), exits(0, "without --jobs"));
  target(R"(
    CREATE FUNCTION alone() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      ASSERT (SELECT count(DISTINCT v) FROM public.keyless) = 1; RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER alone AFTER INSERT ON keyless INITIALLY DEFERRED
      FOR EACH ROW EXECUTE PROCEDURE alone();
    ALTER TABLE keyless ENABLE ALWAYS TRIGGER alone)");
  db.sql("TRUNCATE t, keyless; INSERT INTO keyless VALUES ('new')");
  EXPECT_EQ(catch_up(), 2U);

  EXPECT_THAT(run(walcat({"--reload=t"})), exits(1, "--reload needs PostgreSQL 14 or later"));
  EXPECT_THAT(run(walcat({"-Sother", "--publication=p", "--to=file:" + file})),
              exits(1, "--to needs PostgreSQL 14 or later"));
}

class TargetConnection : public TargetTest {
 protected:
  void expect_copy_to_follow() {
    insert(3);
    catch_up();
    db.sql("ALTER TABLE t ADD n int DEFAULT 5; UPDATE t SET v = 'new' WHERE id = 1");
    db.sql("DELETE FROM t WHERE id = 2; ALTER TABLE t ALTER n TYPE bigint USING n + id");
    insert(3);
    catch_up();
  }
};

TEST_F(TargetConnection, WorksBehindPgBouncerAndLeavesItsSessionAsItWas) {
  const TempDir home;
  const std::string host = fresh_address();
  give_to_server_user(home.path());
  write_file(home / "users", R"("feed" "")");
  write_file(
      home / "ini",
      fmt::format("[databases]\napp = host={0} port={1}\n[pgbouncer]\nlisten_addr = {2}\n"
                  "listen_port = {1}\nunix_socket_dir =\nauth_type = trust\nauth_file = {3}\n"
                  "pool_mode = transaction\ndefault_pool_size = 1\n",
                  other.host(), test_port, host, home / "users"));
  for (const char* name : {"users", "ini"}) give_to_server_user(home / name);
  Process pooler{Words{"/usr/sbin/pgbouncer", home / "ini"}, Launch{.as_server_user = true}};
  pooler.await_message("process up");
  url = url_of(host);
  const auto applications_view = [&] {
    return Sql{url}(R"(
      SELECT concat_ws(' ', pg_backend_pid(), string_agg(name || '=' || setting, ' '),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
        (SELECT count(*) FROM pg_prepared_statements),
        (SELECT count(*) FROM pg_class WHERE relpersistence = 't'))
      FROM pg_settings WHERE name <> 'application_name' AND name !~ '^plpgsql')");
  };
  const std::string before = applications_view();
  expect_copy_to_follow();
  EXPECT_EQ(applications_view(), before);
}

TEST_F(TargetConnection, UsesTlsAsTheUrlSays) {
  other.use_tls(true);
  other.authenticate_by("hostssl all all all trust");
  const std::string plain = url;
  url = plain + "?sslmode=disable";
  EXPECT_THAT(drain(), exits(1, "could not connect to the target"));
  url = fmt::format("{}?sslmode=verify-full&sslrootcert={}/server.crt", plain, other.data_dir());
  expect_copy_to_follow();
}

}  // namespace
}  // namespace walcat::test
