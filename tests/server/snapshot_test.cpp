#include <random>

#include "support/decoding.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

class Snapshots : public DecodingTest {
 protected:
  Words command(const Words& extra = {}) const {
    return stream({"--create-slot", "--if-not-exists", "--snapshot", "--format=json",
                   "--publication=p"}) +
           extra;
  }
  Words once(const Words& extra = {}) const { return command(Words{"--exactly-once"} + extra); }

  void await_no_slot() {
    await([&] { return slots().empty(); });
  }

  /// Empty if applying the output to an empty map gives the table, with no row read twice.
  std::string compare_with_table(const std::string& text) {
    std::map<int, std::string> rows;
    const std::string steps = must_run(
        {"jq", "-r", R"jq(select(.key) | "\(.op) \(.old.id // .key.id) \(.key.id) \(.new.v)")jq"},
        {.input = text});
    for (const std::string_view step : split(trim(steps), '\n')) {
      const auto words = split(step, ' ');
      const bool existed = rows.erase(parse_number<int>(words.at(1)).value_or(0)) > 0;
      if (existed != (words[0] == "update" || words[0] == "delete"))
        return fmt::format("out of turn: {}", step);
      if (words[0] != "delete") rows[parse_number<int>(words.at(2)).value_or(0)] = words.at(3);
    }
    std::string ours;
    for (const auto& [id, value] : rows) ours += fmt::format("{} {}\n", id, value);
    return difference(ours,
                      db.sql("SELECT string_agg(id || ' ' || v || E'\\n', '' ORDER BY id) FROM t"));
  }

  /// The slot is made while the client sleeps, so that its snapshot is older than the mischief.
  Outcome run_disturbed_by(const std::string& mischief) {
    write_file(file, "");
    db.slot("s", "pg_drop_replication_slot(slot_name)");
    Sql blocker{db.conninfo()};
    blocker("BEGIN; SELECT txid_current()");
    Process client{command({"--drain"}), launch()};
    await([&] { return !slots().empty(); });
    client.signal(SIGSTOP);
    blocker("COMMIT");
    await([&] {
      return db.sql(
                 "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'walsender' AND state "
                 "= 'idle in transaction'") == "1";
    });
    db.sql(mischief);
    client.signal(SIGCONT);
    return client.wait();
  }

  /// The client has written some rows, and the rest wait in the pipe.
  std::unique_ptr<Process> start_stalled(const Words& extra = {}) {
    insert(20'000);
    auto client =
        std::make_unique<Process>(command(Words{"-f-"} + extra), launch(pipe.write_end.get()));
    pipe.write_end = {};
    await([&] { return pipe.unread() > 1000; });
    return client;
  }

  Pipe pipe;
};

TEST_F(Snapshots, RefuseABadSlotNameBeforeTheFirstRow) {
  insert(1);
  EXPECT_THAT(run(command({"-SMy-Slot"})), exits(1, "is no name for a replication slot"));
  EXPECT_EQ(output() + slots(), "");
}

TEST_F(Snapshots, ClaimNoEndOnceTheirSlotIsLost) {
  const auto client = start_stalled();
  db.terminate_walsender(slots());
  await_no_slot();
  EXPECT_THAT(pipe.read(), Not(HasSubstr("snapshot_end")));
  EXPECT_THAT(client->wait(), exits(1, "the snapshot is incomplete"));
}

TEST_F(Snapshots, AreFollowedByTheStreamAndTakenOnce) {
  insert(1, 1);
  ASSERT_EQ(run(once({"--drain", "--transactions"})), silent_success);
  const Lsn start = Lsn::parse(jq(".end_lsn // empty", output())).value_or(Lsn{});
  EXPECT_EQ(output(), fmt::format(R"({{"op":"snapshot_begin"}}
{{"op":"read","schema":"public","table":"t","xid":null,"seq":1,"lsn":"{}","time":null,"key":{{"id":1}},"new":{{"id":1,"v":"x"}},"old":null}}
{{"op":"snapshot_end","rows":1,"end_lsn":"{}"}}
)",
                                  Lsn{start.value() - 1}.padded(), start.padded()));
  EXPECT_EQ(slots() + db.slot("s", "temporary"), "sf");

  insert(1);
  EXPECT_EQ(run(stream({"--exactly-once", "--drain", "--transactions", "--format=json",
                        "--publication=p"})),
            silent_success);
  EXPECT_EQ(run(once({"--drain", "--transactions"})), silent_success);
  EXPECT_EQ(jq(".op", output()), "snapshot_begin read snapshot_end begin insert commit");
}

TEST_F(Snapshots, GiveEachRowOnceUnderWritesAndKills) {
  insert(30'000);
  std::mt19937 random{static_cast<unsigned>(setting("WALCAT_SEED", 1))};
  const auto words = [&] { return once({"-F1", "--rotate-size=1MB"}); };
  bool was_interrupted = false;
  {
    const std::jthread writer{[&](const std::stop_token& stop) {
      Sql sql{db.conninfo()};
      for (int n = 1; !stop.stop_requested(); ++n) {
        sql(
            fmt::format("INSERT INTO t (v) VALUES ('new'); UPDATE t SET v = 'v{0}' WHERE id = {0} "
                        "* 7; DELETE FROM t WHERE id = {0} * 11;"
                        "UPDATE t SET id = -id WHERE id = {0} * 13; SELECT pg_sleep(0.002)",
                        n));
      }
    }};
    // Each run gets further than the last, so that kills fall during the copy and just after it.
    for (std::size_t size = 1; size < 8'000'000; size += 500'000 + (random() % 500'000)) {
      Process client{words() + Words{"-v"}, launch()};
      await([&] {
        return contains(client.err(), "copying table") ||
               contains(client.err(), "streaming initiated") || !client.running();
      });
      ASSERT_TRUE(client.running()) << client.wait();
      while (!contains(client.err(), "streaming initiated") && output().size() < size)
        std::this_thread::yield();
      client.stop(SIGKILL);
      await([&] {
        return db.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'walcat'") ==
               "0";
      });
      ASSERT_THAT(slots(), ::testing::AnyOf("", "s"));
      was_interrupted = was_interrupted || slots().empty();
      if (was_interrupted) continue;
      // On a busy machine the first kill can come too late.
      db.sql("SELECT pg_drop_replication_slot('s')");
      file += "_again";
      size = 0;
    }
  }
  ASSERT_THAT(run(words() + Words{"--drain"}), exits(0));
  const std::string all = read_generations(file);
  EXPECT_EQ(count(all, "snapshot_"), 2U);
  EXPECT_EQ(compare_with_table(all), "");
}

// The process dies on entering its Nth rename, for every N that a run has.
TEST_F(Snapshots, SurviveAKillAtEachCheckpointAndTheLossOfTheSlotsCopy) {
  insert(3);
  for (int step = 1; step <= 3; ++step) {
    write_file(file, "{}\n");
    std::filesystem::remove(file + ".walcat");
    db.slot("s", "pg_drop_replication_slot(slot_name)");
    const Outcome killed = run_traced(
        {"-e", "trace=/^rename", "-e", fmt::format("inject=/^rename:signal=KILL:when={}", step)},
        once({"--drain"}));
    ASSERT_EQ(killed.status, 128 + SIGKILL) << step;
    await([&] { return db.sql("SELECT count(*) FROM pg_replication_slots WHERE active") == "0"; });
    ASSERT_EQ(slots(), step == 3 ? "s" : "");
    for (const bool before_the_copy : {false, true}) {
      const TempDir saved;
      must_run({"cp", "-a", folder.path() + "/.", saved.path()});
      if (before_the_copy) db.slot("s", "pg_drop_replication_slot(slot_name)");
      insert(1);
      EXPECT_THAT(run(once({"--drain"})), exits(0));
      EXPECT_THAT(output(), StartsWith("{}\n{\"op\":\"snapshot_begin\"}\n"));
      EXPECT_EQ(compare_with_table(output()), "") << step;
      std::filesystem::remove(file + ".walcat");
      must_run({"cp", "-a", saved.path() + "/.", folder.path()});
    }
  }
}

TEST_F(Snapshots, ThatAreInterruptedLeaveNoSlotAndBeginAgain) {
  const auto client = start_stalled();
  EXPECT_THAT(client->stop(SIGINT), exits(1, "the snapshot is incomplete"));
  await_no_slot();
  write_file(file, pipe.read());
  EXPECT_THAT(output(), AllOf(EndsWith("}\n"), Not(HasSubstr("snapshot_end"))));
  EXPECT_THAT(run(command({"--drain"})), exits(0, "beginning the snapshot again"));
  EXPECT_EQ(compare_with_table(output().substr(output().rfind(R"({"op":"snapshot_begin)"))), "");
}

TEST_F(Snapshots, AreNotCompleteUntilAPipeIsRead) {
  insert(3);
  Process client{command({"-f-"}), launch(pipe.write_end.get())};
  await([&] { return pipe.unread() > 300; });
  pipe.read_end = {};
  EXPECT_EQ(client.wait().status, 128 + SIGPIPE);
  await_no_slot();
}

TEST_F(Snapshots, DeliverTheirRowsWhileTheNextTableWaitsForALock) {
  db.sql("CREATE TABLE u (id int PRIMARY KEY); ALTER PUBLICATION p ADD TABLE u");
  const auto client = start_stalled({"--drain"});
  Sql blocker{db.conninfo()};
  blocker("BEGIN; REINDEX INDEX u_pkey");
  std::string text;
  await([&] {
    text += pipe.read(std::string::npos, 50ms);
    return count(text, R"("op":"read")") == 20'000;
  });
  EXPECT_THAT(text, Not(HasSubstr("snapshot_end")));
  blocker("ROLLBACK");
  EXPECT_THAT(pipe.read(), HasSubstr("snapshot_end"));
  EXPECT_EQ(client->wait(), silent_success);
}

TEST_F(Snapshots, OutlastTheServersTimeoutsAndKeepTruncateWaiting) {
  db.configure("idle_in_transaction_session_timeout = 700\nidle_session_timeout = 0");
  db.sql(
      "CREATE ROLE slow LOGIN SUPERUSER; ALTER ROLE slow SET statement_timeout = 700; ALTER ROLE "
      "slow SET idle_session_timeout = 700");
  const auto client = start_stalled({"--drain", "-Uslow", "--stall-timeout=1s"});
  EXPECT_THROW(Sql{db.conninfo()}("SET lock_timeout = 2000; TRUNCATE t"), std::runtime_error);
  EXPECT_EQ(compare_with_table(pipe.read()), "");
  EXPECT_EQ(client->wait(), silent_success);
}

TEST_F(Snapshots, AreTakenAgainIfATableIsRewrittenBeforeItIsLocked) {
  for (const char* mischief :
       {"ALTER TABLE t ALTER id TYPE bigint", "TRUNCATE t; INSERT INTO t (v) VALUES ('after')",
        "ALTER TABLE t DROP doomed", "ALTER TABLE t DROP doomed, ADD doomed int"}) {
    db.sql("ALTER TABLE t ADD IF NOT EXISTS doomed int");
    insert(3);
    EXPECT_THAT(run_disturbed_by(mischief),
                exits(0, "table public.t was truncated, rewritten or altered", "taking another"));
    EXPECT_EQ(compare_with_table(output()), "") << mischief;
  }
}

TEST_F(Snapshots, AreTakenAgainIfAPartitionIsDetachedOrAttachedBeforeItIsLocked) {
  db.sql(
      R"(CREATE TABLE ev (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE kept PARTITION OF ev DEFAULT;
            CREATE TABLE gone PARTITION OF ev FOR VALUES IN (1); INSERT INTO ev VALUES (1), (2);
            ALTER PUBLICATION p SET TABLE ev; ALTER PUBLICATION p SET (publish_via_partition_root = true))");
  EXPECT_THAT(run_disturbed_by("ALTER TABLE ev DETACH PARTITION gone"),
              exits(0, "table public.gone was", "taking another"));
  EXPECT_EQ(jq(".new // empty", output()), R"({"id":2})");
  db.sql("ALTER PUBLICATION p ADD TABLE gone");
  EXPECT_THAT(run_disturbed_by("ALTER TABLE ev ATTACH PARTITION gone FOR VALUES IN (1)"),
              exits(0, "taking another"));
  EXPECT_EQ(jq("select(.new) | .table", output()), "ev ev");
  db.sql(
      "ALTER PUBLICATION p SET TABLE ev; ALTER PUBLICATION p SET (publish_via_partition_root = "
      "false)");
  EXPECT_THAT(run_disturbed_by("ALTER TABLE ev DETACH PARTITION gone"), exits(0, "taking another"));
}

TEST_F(Snapshots, NeedTheRightsForEveryRowBeforeTheFirstIsWritten) {
  db.sql(R"(CREATE ROLE app LOGIN REPLICATION; GRANT SELECT ON t TO app;
            CREATE TABLE u (id int PRIMARY KEY, secret text); ALTER PUBLICATION p ADD TABLE u;
            GRANT SELECT (id) ON u TO app; INSERT INTO u VALUES (1, 'hush'); ALTER TABLE u ENABLE ROW LEVEL SECURITY)");
  insert(1);
  const Words as_app = command({"--drain", "-Uapp", "--exclude-column=secret"});
  EXPECT_THAT(run(as_app), exits(1, "table public.u", "hint: Give the role BYPASSRLS"));
  db.sql("ALTER ROLE app BYPASSRLS");
  EXPECT_THAT(run(command({"-Uapp"})), exits(1, "table public.u", "hint: Grant the role SELECT"));
  await_no_slot();
  EXPECT_FALSE(std::filesystem::exists(file));
  EXPECT_EQ(run(as_app), silent_success);
  EXPECT_EQ(jq("select(.table == \"u\").new", output()), R"({"id":1})");
}

TEST_F(Snapshots, GoOnlyWithTheSlotThatTheyCreated) {
  db.create_slot("s", "pgoutput");
  insert(1);
  EXPECT_THAT(run(once()), exits(1, "exists, but file", "has no snapshot"));
  EXPECT_THAT(run(stream({"--create-slot", "--snapshot", "--format=json", "--publication=p"})),
              exits(1, "already exists"));
  EXPECT_THAT(run(command({"--drain", "-f-"})),
              exits(0, "warning: replication slot \"s\" exists, so no snapshot"));

  db.sql("SELECT pg_drop_replication_slot('s')");
  ASSERT_EQ(run(once({"--drain"})), silent_success);
  const std::string complete = output();
  db.sql("SELECT pg_drop_replication_slot('s')");
  EXPECT_THAT(run(once()), exits(3, "is gone, but file"));
  EXPECT_EQ(output() + slots(), complete);
}

TEST_F(Snapshots, ThatAreIncompleteCannotBeStreamedOn) {
  insert(3);
  run_traced({"-e", "trace=/^rename", "-e", "inject=/^rename:signal=KILL:when=2"}, once());
  db.create_slot("s", "pgoutput");
  EXPECT_THAT(run(stream({"--exactly-once", "--format=json", "--publication=p"})),
              exits(1, "an incomplete snapshot"));
  EXPECT_THAT(run(once()), exits(1, "has no snapshot"));
}

TEST_F(Snapshots, NeedTwoFreeSlotsUnlessTemporary) {
  db.configure("max_replication_slots = 1");
  insert(1);
  EXPECT_THAT(run(command()), exits(1, "needs two free replication slots", "hint: "));
  const Outcome outcome = run(walcat(
      {"--create-slot", "--start", "--temporary", "--snapshot", "--drain", "--format=json"}));
  EXPECT_EQ(jq(".op", outcome.out) + outcome.err + slots(), "snapshot_begin read snapshot_end");
}

TEST_F(Snapshots, AreInsertsInTheWal2jsonFormatFromEitherPlugin) {
  db.create_slot("real", "wal2json");
  insert(2500);
  for (const Words& options :
       {Words{"include-pk=1"}, Words{"include-lsn=1"}, Words{"format-version=2"}}) {
    for (const char* source : {"--publication=p", "-Pwal2json"}) {
      const Outcome outcome = run(walcat({"--create-slot", "--start", "--temporary", "--snapshot",
                                          "--drain", "--format=wal2json", source}) +
                                  plugin_options(options));
      const std::string rows = "if .change then .change[] else select(.columns) end";
      EXPECT_EQ(difference(jq(rows, outcome.out), jq(rows, peek("real", options))), "")
          << outcome.err;
      EXPECT_EQ(count(outcome.out, "\"change\""), options.front() == "format-version=2" ? 0U : 3U);
    }
  }
}

TEST_F(Snapshots, HaveTheirRowsWhateverActionsWal2jsonIsAskedFor) {
  insert(2);
  for (const char* version : {"-oformat-version=1", "-oformat-version=2"}) {
    const Outcome outcome = run(
        stream_to("-", {"--create-slot", "--temporary", "--snapshot", "--drain", "--publication=p",
                        "--format=wal2json", version, "-oactions=update,delete"}));
    EXPECT_EQ(count(outcome.out, "xxxxxxxxxx"), 2U) << outcome;
  }
}

TEST_F(Snapshots, LeaveOutRowsWhoseChangesNeverComeAndSaySo) {
  // The foreign table would fail if it were read.
  db.sql(R"(
      CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
      CREATE TABLE root (id int) PARTITION BY LIST (id);
      CREATE TABLE logged PARTITION OF root FOR VALUES IN (1);
      CREATE TABLE middle PARTITION OF root FOR VALUES IN (2, 3) PARTITION BY LIST (id);
      CREATE UNLOGGED TABLE fleeting PARTITION OF middle DEFAULT;
      INSERT INTO root VALUES (1), (2);
      CREATE FOREIGN TABLE abroad PARTITION OF root FOR VALUES IN (4) SERVER files OPTIONS (filename '/absent');
      CREATE PUBLICATION by_root FOR TABLE root WITH (publish_via_partition_root, publish = insert);
      CREATE MATERIALIZED VIEW totals AS SELECT 9 AS id; CREATE UNIQUE INDEX ON totals (id))");
  const Words once =
      stream_to("-", {"--create-slot", "--temporary", "--snapshot", "--drain", "--format=json"});
  for (const Words& source : {Words{"--publication=by_root"}, Words{}}) {
    const Outcome outcome = run(once + source);
    EXPECT_THAT(outcome, exits(0, "leaves out unlogged partition public.fleeting",
                               "leaves out foreign partition public.abroad"));
    EXPECT_EQ(contains(outcome.err, "materialized view public.totals"), source.empty());
    EXPECT_EQ(jq(".new.id // empty", outcome.out), "1");
  }
  for (const char* narrower : {"--publication=p", "--table=logged"}) {
    const Outcome outcome = run(once + Words{narrower});
    EXPECT_EQ(outcome.err, "");
    EXPECT_THAT(out_of(outcome), HasSubstr("snapshot_end"));
  }
}

TEST_F(Snapshots, OnASlotOfWal2jsonHaveTheEncodingOfItsStream) {
  db.sql("CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0");
  Sql latin{db.conninfo() + " dbname=latin client_encoding=UTF8"};
  latin("CREATE TABLE w (ü text); INSERT INTO w VALUES ('é')");
  const Words feed = stream({"-dlatin", "--create-slot", "--if-not-exists", "-Pwal2json",
                             "--snapshot", "--format=wal2json", "--exactly-once", "--drain"});
  ASSERT_EQ(run(feed), silent_success);
  latin("INSERT INTO w VALUES ('é')");
  ASSERT_EQ(run(feed), silent_success);
  EXPECT_EQ(count(output(), "[\"\xE9\"]"), 2U) << output();
  EXPECT_EQ(count(output(), "[\"\xFC\"]"), 2U) << output();
}

TEST_F(Snapshots, LeaveOutAnUnloggedPartitionForARoleWithRightsOnColumns) {
  db.sql(R"(
      CREATE TABLE root (id int, secret text) PARTITION BY HASH (id);
      CREATE TABLE logged PARTITION OF root FOR VALUES WITH (modulus 2, remainder 0);
      CREATE UNLOGGED TABLE fleeting PARTITION OF root FOR VALUES WITH (modulus 2, remainder 1);
      INSERT INTO root SELECT generate_series(1, 9);
      CREATE PUBLICATION by_root FOR TABLE root WITH (publish_via_partition_root, publish = insert);
      CREATE ROLE feeder LOGIN REPLICATION; GRANT SELECT (id) ON root TO feeder)");
  const Outcome outcome =
      run(stream_to("-", {"-Ufeeder", "--create-slot", "--snapshot", "--drain", "--format=json",
                          "--publication=by_root", "--exclude-column=secret"}));
  EXPECT_EQ(jq(".new.id // empty", outcome.out),
            db.sql("SELECT string_agg(id::text, ' ') FROM logged"))
      << outcome;
}

}  // namespace
}  // namespace walcat::test
