// From version 19, a server with wal_level = replica decodes for as long as it has a logical slot.
#include "support/backfilling.hpp"

namespace walcat::test {
namespace {

class ReplicaLevel : public BackfillTest {
 protected:
  ReplicaLevel()
      : BackfillTest({.bin = server_of_version(19), .settings = "wal_level = replica"}) {}

  void await_decoding_off() {
    await([&] { return db.sql("SHOW effective_wal_level") == "replica"; });
  }
};

TEST_F(ReplicaLevel, ASnapshotTurnsDecodingOnAndKeepsItOnForItsSlot) {
  insert(2);
  const Words command = stream({"--create-slot", "--if-not-exists", "--snapshot", "--format=json",
                                "--publication=p", "--exactly-once", "--drain"});
  ASSERT_EQ(run(command), silent_success);
  db.sql("CHECKPOINT");
  db.sql("DELETE FROM t WHERE id = 1");
  ASSERT_EQ(run(command), silent_success);
  EXPECT_EQ(jq(".op", output()), "snapshot_begin read read snapshot_end delete");
  ASSERT_EQ(run(walcat({"--drop-slot"})), silent_success);
  await_decoding_off();
}

TEST_F(ReplicaLevel, ABackfillStaysTrueThroughRepackAndIgnoresSequences) {
  publication = "with_sequences";
  db.sql("CREATE PUBLICATION with_sequences FOR ALL TABLES, ALL SEQUENCES");
  insert(3);
  ASSERT_THAT(drain(), exits(0));
  for (const char* repack : {"REPACK t", "REPACK (CONCURRENTLY) t"}) {
    db.sql(repack);
    insert(1);
    ASSERT_THAT(drain({"--reload-stale"}), exits(0)) << repack;
    EXPECT_EQ(faults(), "") << repack;
  }
  EXPECT_EQ(lines_of("insert"), 2U);
}

TEST_F(ReplicaLevel, AStandbyDecodesOnlyWhileItsPrimaryHasASlot) {
  Cluster standby{{.bin = server_of_version(19),
                   .settings = "wal_level = replica\nhot_standby_feedback = on",
                   .primary = &db}};
  const Words command = stream({"--create-slot", "-h", standby.host()});
  EXPECT_THAT(run(command), exits(1, "on the primary", "hint: On the primary, create a logical"));

  db.create_slot("keeps_decoding_on");
  await([&] { return standby.sql("SHOW effective_wal_level") == "logical"; });
  Process client{command, launch()};
  await([&] {
    db.sql("SELECT pg_log_standby_snapshot()");
    insert(1);
    return contains(output(), "INSERT");
  });
  db.sql("SELECT pg_drop_replication_slot('keeps_decoding_on')");
  EXPECT_THAT(client.wait(), exits(3, "The server invalidated the slot (wal_level_insufficient)"));
}

}  // namespace
}  // namespace walcat::test
