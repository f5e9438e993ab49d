// The steps of docs/guides/upgrading.md, with the real pg_upgrade.
#include "support/decoding.hpp"

namespace walcat::test {
namespace {

class Upgrade : public DecodingTest, public ::testing::WithParamInterface<int> {
 protected:
  Upgrade()
      : DecodingTest({.bin = server_of_version(GetParam()), .initdb = Words{"--data-checksums"}}) {}

  Cluster upgraded{{.bin = server_of_version(18), .initdb = Words{"--data-checksums"}}};
};

// pg_upgrade takes the slots along from 17, and leaves them behind before.
INSTANTIATE_TEST_SUITE_P(, Upgrade, ::testing::Values(13, 17), ::testing::PrintToStringParamName());

TEST_P(Upgrade, LosesAndRepeatsNothing) {
  const Words feed = stream({"--create-slot", "--if-not-exists", "--publication=p", "--format=json",
                             "--exactly-once", "--drain"});
  ASSERT_EQ(run(feed), silent_success);
  insert(2);
  ASSERT_EQ(run(feed), silent_success);

  db.stop();
  upgraded.stop();
  const TempDir scratch;
  give_to_server_user(scratch.path());
  must_run({"env", "-C", scratch.path(), server_of_version(18) + "/pg_upgrade", "--no-sync",
            "-Upostgres", "-b", server_of_version(GetParam()), "-d", db.data_dir(), "-D",
            upgraded.data_dir()},
           {.as_server_user = true});
  db.start();
  upgraded.start();

  const Words there = feed + Words{"-h", upgraded.host()};
  const Outcome refusal = run(there);
  ASSERT_THAT(refusal, exits(3, "a different cluster", "\"Upgrading the server\""));
  EXPECT_EQ(upgraded.slot("s", "plugin"), GetParam() >= 17 ? "pgoutput" : "");
  ASSERT_THAT(run(there + Words{accepting(refusal)}), exits(0, "going on from"));
  upgraded.sql("INSERT INTO t (v) VALUES ('after')");
  EXPECT_EQ(run(there), silent_success);
  EXPECT_EQ(jq(".new.v", output()), "xxxxxxxxxx xxxxxxxxxx after");
  const Words positions{"jq", "-s", "map([.lsn, .seq]) | . == unique"};
  EXPECT_EQ(must_run(positions, {.input = output()}), "true\n");
}

}  // namespace
}  // namespace walcat::test
