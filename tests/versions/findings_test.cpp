// One diagnosis serves --check and the start of a run.
#include "support/decoding.hpp"

namespace walcat::test {
namespace {

class Findings : public ServerTest {
 protected:
  Findings() : ServerTest({.bin = server_of_version(19)}) {}

  /// The names of the grave findings of --check, once a run has proved to say the same.
  std::string found(const Words& publications = {"--publication=p"}) {
    const std::string report =
        run(Words{walcat_program(), "--check", "--format=json"} + publications).out;
    const std::string grave = R"(.findings[] | select(.level | test("warning|critical")))";
    const Outcome started = run(stream(
        Words{"--create-slot", "--temporary", "--drain", "--format=json", "-v"} + publications));
    const std::string messages = must_run({"jq", "-r", grave + " | .message"}, {.input = report});
    for (const std::string_view message : split(trim(messages), '\n'))
      EXPECT_THAT(started.err, HasSubstr(std::string{message}));
    if (messages.empty()) {
      EXPECT_THAT(started.err, Not(HasSubstr("warning")));
    }
    EXPECT_EQ(started.status, jq(".status", report) == "critical" ? 1 : 0) << started;
    return jq(grave + " | .check", report);
  }

  /// What the server itself thinks of it.
  bool updates_fail(const std::string& table) {
    try {
      db.sql(fmt::format("UPDATE {} SET v = v", table));
      return false;
    } catch (const std::runtime_error&) {
      return true;
    }
  }

  void partition() {
    db.sql(
        "CREATE TABLE root (id int PRIMARY KEY, v text) PARTITION BY RANGE (id); "
        "CREATE TABLE leaf (v text, id int NOT NULL); ALTER TABLE root ATTACH PARTITION leaf "
        "DEFAULT; "
        "INSERT INTO root VALUES (1, 'x'); "
        "ALTER PUBLICATION p SET TABLE root; ALTER PUBLICATION p SET (publish_via_partition_root)");
  }

  const Words both{"--publication=p", "--publication=q"};
};

TEST_F(Findings, ColumnListsAtOddsAreRefusedBeforeTheSlotIsMade) {
  db.sql("CREATE PUBLICATION q FOR TABLE t (id)");
  EXPECT_EQ(found(both), "column_lists");
  EXPECT_THAT(run(stream(both + Words{"--create-slot", "--snapshot", "--format=json"})),
              exits(1, "different columns of public.t"));
  EXPECT_EQ(slots() + output(), "");
  EXPECT_EQ(found({"--publication=q"}), "");
  db.sql("ALTER PUBLICATION q SET TABLE t (v, id)");
  EXPECT_EQ(found(both), "");
}

TEST_F(Findings, AChangeThatTheServerCannotDecodeIsRetriedOnlyUnderTheOriginalsOptions) {
  db.sql("CREATE PUBLICATION q FOR TABLE t (id)");
  db.create_slot("s", "pgoutput");
  insert(1);
  db.sql("ALTER PUBLICATION q SET TABLE t");
  EXPECT_THAT(run(stream(both)),
              exits(1, "cannot use different column lists", "through only one of them"));
  Process original{stream(plugin_options({"proto_version=1", "publication_names=p,q"})), hurried()};
  original.await_message("waiting 5 seconds to try again", 2);
}

TEST_F(Findings, RestrictionsAreReportedExactlyWhenUpdatesFail) {
  partition();
  insert(1);
  for (const std::string table : {"t", "root"}) {
    for (const bool full : {false, true}) {
      for (const char* name : {"t", "root", "leaf"})
        db.sql(fmt::format("ALTER TABLE {} REPLICA IDENTITY {}", name, full ? "FULL" : "DEFAULT"));
      for (const std::string restriction :
           {"WHERE (id > 0)", "WHERE (v <> ':varattno 1 ')", "(id)", "(v)"}) {
        db.sql(fmt::format("ALTER PUBLICATION p SET TABLE {} {}", table, restriction));
        const std::string check = restriction.starts_with("WHERE") ? "row_filter" : "column_list";
        EXPECT_EQ(found(), updates_fail(table) ? check : "")
            << table << ' ' << restriction << ' ' << full;
      }
    }
  }
}

TEST_F(Findings, ARowFilterMakesUpdatesFailEvenIfTheSchemaIsPublishedToo) {
  insert(1);
  db.sql("ALTER PUBLICATION p SET TABLE t WHERE (v <> ''), TABLES IN SCHEMA public");
  EXPECT_TRUE(updates_fail("t"));
  EXPECT_EQ(found(), "row_filter");
}

TEST_F(Findings, AKeyThatIsPublishedInPart) {
  db.sql("ALTER PUBLICATION p SET (publish = insert); ALTER PUBLICATION p SET TABLE t (v)");
  EXPECT_EQ(found(), "key");
}

TEST_F(Findings, APublicationWhoseTableWasDroppedAndMadeAgain) {
  db.sql("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY)");
  EXPECT_EQ(found(), "publication");
  EXPECT_EQ(found({"--publication=p", "--op=message"}), "");
}

TEST_F(Findings, ARootAndAPartitionWithDifferentIdentities) {
  partition();
  EXPECT_EQ(found(), "");
  db.sql("ALTER TABLE root REPLICA IDENTITY FULL");
  EXPECT_EQ(found(), "partition_identity");
  db.sql("ALTER PUBLICATION p SET (publish_via_partition_root = false)");
  EXPECT_EQ(found(), "");
}

TEST_F(Findings, AGeneratedColumnIsReportedExactlyWhenUpdatesFail) {
  insert(1);
  db.sql("ALTER TABLE t REPLICA IDENTITY FULL, ADD g int GENERATED ALWAYS AS (id * 2) STORED");
  const auto expect_failure = [&](bool fails) {
    EXPECT_EQ(updates_fail("t"), fails);
    EXPECT_EQ(found(), fails ? "replica_identity" : "");
  };
  expect_failure(true);
  db.sql("ALTER PUBLICATION p SET (publish_generated_columns = stored)");
  expect_failure(false);
  db.sql("ALTER TABLE t ADD h int GENERATED ALWAYS AS (id * 3) VIRTUAL");
  expect_failure(true);
}

TEST_F(Findings, ALibraryThatIsNoOutputPlugin) {
  db.configure("output_plugin_libraries = 'plpgsql'");
  EXPECT_THAT(run({walcat_program(), "--check", "-Pplpgsql"}).out,
              StartsWith("CRITICAL: plugin \"plpgsql\" is no output plugin"));
  EXPECT_THAT(run(walcat({"--create-slot", "-Pplpgsql"})),
              exits(1, "hint: That library is no output plugin"));
  EXPECT_EQ(slots(), "");
}

}  // namespace
}  // namespace walcat::test
