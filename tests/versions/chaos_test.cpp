#include "support/chaos.hpp"

namespace walcat::test {
namespace {

class ChaosOn18 : public ChaosTest {
 protected:
  ChaosOn18() : ChaosTest(server_of_version(18), "logical_decoding_work_mem = 64kB") {}
};

TEST_F(ChaosOn18, EveryFileEqualsAnUndisturbedCopyOfItsSlot) {
  const Words json{"--format=json", "--publication=p"};
  readers.push_back({"text", "test_decoding", {}, {"--exactly-once"}});
  readers.push_back({"decoded", "pgoutput", {}, {"--exactly-once", "--rotate-size=200kB"}, json});
  readers.push_back({"spooled",
                     "pgoutput",
                     {"include-lsn"},
                     {"--exactly-once"},
                     {"--format=wal2json", "--publication=p"}});
  readers.push_back(
      {"command", "pgoutput", {}, {"--batch-size=500"}, json, std::make_unique<Batches>()});
  readers.push_back({"lasting", "pgoutput", {}, {}, json});
  readers.push_back(
      {"filtered", "test_decoding", {}, {}, {"--format=json", "--op=insert,message"}});
  run_and_compare(40);

  EXPECT_GT(streamed, 0U);
  EXPECT_THAT(db.log(), Not(HasSubstr("signal 11")));
  // The writers have to have provoked the server's fault for that to mean anything.
  EXPECT_NE(
      db.sql(
          "RESET ALL; SELECT count(*) FROM pg_logical_slot_peek_binary_changes('decoded_copy', "
          "NULL, NULL, "
          "'proto_version', '1', 'publication_names', 'p') WHERE get_byte(data, 0) = ascii('A')"),
      "0");
}

}  // namespace
}  // namespace walcat::test
