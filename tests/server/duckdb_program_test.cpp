// The program duckdb, and what only a DuckDB file or only a DuckLake has.
#include <csignal>
#include <filesystem>

#include "support/warehouse_test.hpp"

namespace walcat::test {
namespace {

namespace fs = std::filesystem;

std::size_t count_files(const std::string& folder) {
  return static_cast<std::size_t>(std::ranges::count_if(
      fs::recursive_directory_iterator{folder},
      [](const fs::directory_entry& entry) { return entry.is_regular_file(); }));
}

class DuckFile : public WarehouseTest {
 protected:
  DuckFile() : WarehouseTest(Warehouse::Kind::file) {}

  Outcome drain_with(const std::string& variable, const std::string& value) const {
    Launch how = launch();
    how.environment[variable] = value;
    return test::run(feed({"--drain"}), how);
  }
};

TEST_F(DuckFile, WithoutTheProgramOrAnExtensionWalcatSaysHowToGetItAndChangesNothing) {
  for (const char* tool : {"mktemp", "rm"})
    fs::create_symlink(fs::path{"/usr/bin"} / tool, folder / tool);
  EXPECT_THAT(drain_with("PATH", folder.path()),
              exits(1, "needs the program duckdb", "duckdb.org"));
  address = "ducklake:sqlite:" + warehouse.path();
  EXPECT_THAT(drain_with("WALCAT_DUCKDB_HOME", folder.path()),
              exits(1, "duckdb -c 'INSTALL ducklake'"));
  EXPECT_FALSE(warehouse.exists());
  write_file(file, "not a database");
  address = "duckdb:" + file;
  EXPECT_THAT(run(feed()), exits(1, "not a valid DuckDB database"));
  EXPECT_EQ(slots(), "");
}

TEST_F(DuckFile, WalcatWaitsForAReaderAndHoldsTheFileOnlyDuringABatch) {
  catch_up();
  auto reader = warehouse.hold();
  const auto client = start(feed({"--every=100ms", "--stall-timeout=1s", "-s1"}));
  insert(1);
  const Lsn end = db.wal_end();
  client->await_message("waiting for another user of the target");
  client->await_message("the output has stalled");
  EXPECT_LT(db.confirmed("s"), end);
  reader.reset();
  await([&] { return db.confirmed("s") >= end; });
  EXPECT_EQ(warehouse.change("CREATE TABLE mine AS FROM public.t; SELECT count(*) FROM mine"), "1");
  EXPECT_THAT(client->stop(), exits(0));
}

TEST_F(DuckFile, WhatDuckdbHasSpilledIsPrivateAndGoneAfterAKill) {
  catch_up();
  db.sql("INSERT INTO t (v) SELECT repeat(md5(n::text), 30) FROM generate_series(1, 150000) n");
  const auto reader = warehouse.hold();
  const TempDir scratch;
  Launch how = launch();
  how.environment["TMPDIR"] = scratch.path();
  Process client{feed({"--drain", "--duckdb-memory=100MB"}), how};
  client.await_message("waiting for another user of the target");
  EXPECT_GT(count_files(scratch.path()), 0U);
  for (const auto& entry : fs::directory_iterator{scratch.path()})
    EXPECT_EQ(entry.status().permissions(), fs::perms::owner_all);
  client.stop(SIGKILL);
  await([&] { return fs::is_empty(scratch.path()); });
  await([&] { return !db.active("s"); });
  EXPECT_THAT(drain({"--duckdb-memory=2MB"}), exits(1, "Raise --duckdb-memory"));
}

class DuckLake : public WarehouseTest {
 protected:
  DuckLake() : WarehouseTest(Warehouse::Kind::lake) {}

  /// In the lake's default folder.
  std::size_t files_of_t() const { return count_files(warehouse.path() + ".files/public/t"); }

  static std::string read_lake(const std::string& attachment, const std::string& query,
                               const Launch& how = {}) {
    return must_run({"duckdb", "-list", "-noheader", "-c",
                     fmt::format("LOAD ducklake; LOAD sqlite; LOAD postgres; LOAD httpfs; "
                                 "ATTACH '{}' AS lake; USE lake; {}",
                                 attachment, query)},
                    how);
  }
};

TEST_F(DuckLake, SmallFilesAreMergedUnderAReaderAndHistoryGoesOnlyOnRequest) {
  insert(100);
  catch_up();
  const std::string first = warehouse("SELECT max(snapshot_id) FROM ducklake_snapshots('w')");
  const std::string of_the_past =
      fmt::format("SELECT count(*), max(v) FROM public.t AT (VERSION => {})", first);
  auto reader = warehouse.hold();
  const auto client = start(feed({"--every=10ms", "-s1"}));
  constexpr int batches = 16;
  for (int batch = 1; batch <= batches; ++batch) {
    db.sql(fmt::format(
        "INSERT INTO t (v) VALUES ('a'), ('b'); UPDATE t SET v = 'z' WHERE id IN ({}, {})", batch,
        99 + batch));
    await([&, end = db.wal_end()] { return db.confirmed("s") >= end; });
  }
  EXPECT_EQ(warehouse("SELECT count(*) FROM public.t"), std::to_string(100 + (2 * batches)));
  EXPECT_THAT(client->stop(), AllOf(exits(0), Not(exits(0, "warning"))));
  reader.reset();
  EXPECT_LT(std::stoi(warehouse(
                "SELECT count(*) FROM ducklake_list_files('w', 't', schema => 'public')")),
            8);
  EXPECT_EQ(warehouse(of_the_past), "100|xxxxxxxxxx");
  insert(1);
  catch_up({"--keep-snapshots=1d"});
  EXPECT_EQ(warehouse(of_the_past), "100|xxxxxxxxxx");
  const std::size_t with_history = files_of_t();
  insert(1);
  catch_up({"--keep-snapshots=1us"});
  EXPECT_THROW(warehouse(of_the_past), std::runtime_error);
  EXPECT_LT(files_of_t(), with_history / 2);
}

TEST_F(DuckLake, ItsFilesGoNeitherWhereDucklakeMisreadsThemNorAmongThoseOfItsOriginal) {
  insert(1);
  EXPECT_THAT(drain({"--data-path=" + (folder / "env=prod/files")}), exits(1, "equals sign"));
  EXPECT_FALSE(warehouse.exists());
  catch_up();
  fs::copy(fs::path{warehouse.path()}.parent_path(), folder / "copy", fs::copy_options::recursive);
  address = "ducklake:sqlite:" + (folder / "copy/tables.db");
  insert(1);
  EXPECT_THAT(drain(), exits(1, "moved or copied"));
  EXPECT_THAT(drain({"--data-path=" + warehouse.path() + ".files"}), exits(0));
}

TEST_F(DuckLake, AReaderWithDefaultSettingsKeepsItsSnapshotThroughCommitsAndMerges) {
  insert(100);
  catch_up();
  write_file(file, fmt::format("{}/psql -Xqc \"UPDATE t SET v = 'new' WHERE id = $1\" && {}",
                               system_server(), fmt::join(feed({"--drain"}), " ")));
  for (const char* id : {"1", "2", "3", "4"}) must_run({"sh", file, id}, launch());
  Launch how = launch();
  // The second of these commits is the eighth, and so a merge follows it.
  how.input = fmt::format(
      R"(LOAD ducklake; LOAD sqlite; ATTACH '{0}' AS w (READ_ONLY); BEGIN;
SELECT commits FROM w.walcat.feeds;
.shell sh {1} 5
{2};
.shell sh {1} 6
{2}; COMMIT; SELECT commits FROM w.walcat.feeds)",
      address, file, "SELECT count(*), count(*) FILTER (v = 'new') FROM w.public.t WHERE id > 0");
  EXPECT_EQ(must_run({"duckdb", "-bail", "-list", "-noheader"}, how), "6\n100|4\n100|4\n8\n");
}

TEST_F(DuckLake, ItsFilesAreSyncedBeforeTheCatalogNamesThem) {
  catch_up();
  insert(1);
  ASSERT_THAT(run_traced({"-e", "trace=syncfs,fsync,fdatasync,openat"}, feed({"--drain"})),
              exits(0));
  const std::string trace = read_file(folder / "trace");
  const std::size_t synced = trace.find("syncfs(");
  ASSERT_NE(synced, std::string::npos);
  EXPECT_LT(trace.rfind(".parquet\", O_WRONLY"), synced);
  EXPECT_THAT(trace.substr(synced), ::testing::ContainsRegex("sync\\([0-9]+<[^>]*tables.db-wal"));
}

TEST_F(DuckLake, ItsCatalogCanBeInPostgresqlForTwoFeedsOfAnImpatientRole) {
  db.sql(
      "CREATE ROLE lake LOGIN PASSWORD 'hush'' x'; ALTER ROLE lake SET synchronous_commit = off; "
      "ALTER ROLE lake SET idle_in_transaction_session_timeout = '20ms'; "
      "CREATE TABLE u (id serial PRIMARY KEY)");
  db.sql("CREATE DATABASE catalog OWNER lake");
  db.authenticate_by(
      "host all lake 127.0.0.0/8 md5\nhost all postgres 127.0.0.0/8 trust\n"
      "host replication postgres 127.0.0.0/8 trust");
  address = "ducklake:postgres:dbname=postgres";
  EXPECT_THAT(drain(), exits(1, "the target is the source database"));
  address = fmt::format("ducklake:postgresql://lake:hush'%20x@{}/catalog", db.host());
  EXPECT_THAT(drain(), exits(1, "needs --data-path"));
  EXPECT_THAT(drain({"--table=t", "--data-path=" + folder / "files"}), exits(0));
  EXPECT_THAT(drain({"--table=t", "--data-path=" + folder / "other"}),
              AllOf(exits(1, "DATA_PATH"), Not(exits(1, "hush"))));
  EXPECT_THAT(drain({"-Sother", "--table=u"}), exits(0));
  {
    const auto first = start(feed({"--table=t", "--every=10ms"}));
    Process second{feed({"-Sother", "--table=u", "--every=10ms", "-v"}), launch()};
    second.await_message("streaming initiated");
    holds_for(3s, [&] {
      return db.sql("INSERT INTO t DEFAULT VALUES; INSERT INTO u DEFAULT VALUES").empty();
    });
    EXPECT_THAT(first->stop(), exits(0));
    EXPECT_THAT(second.stop(), AllOf(exits(0), Not(exits(0, "error"))));
  }
  catch_up({"--table=t"});
  EXPECT_THAT(drain({"-Sother", "--table=u"}), exits(0));
  EXPECT_EQ(
      read_lake("ducklake:postgres:dbname=catalog",
                "SELECT count(*) FROM public.t POSITIONAL JOIN public.u WHERE t.id + u.id > 0",
                launch()),
      db.sql("SELECT count(*) FROM t") + '\n');
}

TEST_F(DuckLake, ItsFilesCanBeInS3WithTheCredentialsThatDuckdbHas) {
  const std::string host = fresh_address();
  const TempDir objects;
  write_file(objects / "users.json",
             R"({"identities": [{"name": "feed", "actions": ["Admin", "Read", "List", "Write"],
    "credentials": [{"accessKey": "feed", "secretKey": "hush"}]}]})");
  const Process server{
      {"weed", "server", "-dir=" + objects.path(), "-ip=" + host, "-ip.bind=" + host,
       "-master.telemetry=false", "-master.volumeSizeLimitMB=16", "-s3",
       "-s3.config=" + objects / "users.json", "-filer.localSocket=" + objects / "filer",
       "-s3.localSocket=" + objects / "s3"}};
  const std::string bucket = fmt::format("http://{}:8333/lake", host);
  const Words curl{"curl",       "-sf", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3",
                   "-ufeed:hush"};
  await([&] { return test::run(curl + Words{"-XPUT", bucket}).status == 0; });

  Launch how = launch();
  how.environment["WALCAT_DUCKDB_HOME"] = folder.path();
  fs::create_directory(folder / ".duckdb");
  fs::create_directory_symlink(duckdb_folder() + "/home/.duckdb/extensions",
                               folder / ".duckdb/extensions");
  must_run(
      {"duckdb", "-c",
       fmt::format("LOAD httpfs; CREATE PERSISTENT SECRET (TYPE s3, KEY_ID 'feed', SECRET 'hush', "
                   "ENDPOINT '{}:8333', URL_STYLE 'path', USE_SSL false)",
                   host)},
      how);
  insert(20);
  EXPECT_THAT(test::run(feed({"--drain", "--data-path=s3://lake/app"}), how), exits(0));
  db.sql("DELETE FROM t WHERE id > 15");
  EXPECT_THAT(test::run(feed({"--drain"}), how), exits(0));
  EXPECT_THAT(test::run(feed({"--verify"}), how), exits(0));
  EXPECT_EQ(
      read_lake(address, "SELECT count(*), bool_and(filename LIKE 's3://lake/app/%') FROM public.t",
                how),
      "15|true\n");
}

}  // namespace
}  // namespace walcat::test
