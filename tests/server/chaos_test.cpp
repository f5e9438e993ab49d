#include "support/chaos.hpp"

namespace walcat::test {
namespace {

using Chaos = ChaosTest;

TEST_F(Chaos, EveryFileEqualsAnUndisturbedCopyOfItsSlot) {
  readers.push_back({"text", "test_decoding", {}, {"--exactly-once"}});
  readers.push_back(
      {"json", "wal2json", {"format-version=2"}, {"--exactly-once", "--rotate-size=200kB"}});
  readers.push_back({"whole", "wal2json", {"filter-msg-prefixes=p"}, {"--exactly-once"}});
  readers.push_back(
      {"decoded", "pgoutput", {}, {"--exactly-once"}, {"--format=json", "--publication=p"}});
  readers.push_back({"spooled",
                     "pgoutput",
                     {"include-lsn"},
                     {"--exactly-once"},
                     {"--format=wal2json", "--publication=p"}});
  readers.push_back({"debezium",
                     "pgoutput",
                     {"topic.prefix=p", "schemas.enable=false", "provide.transaction.metadata"},
                     {"--exactly-once"},
                     {"--format=debezium", "--publication=p"}});
  readers.push_back({"command",
                     "pgoutput",
                     {},
                     {"--batch-size=500"},
                     {"--format=json", "--publication=p"},
                     std::make_unique<Batches>()});
  readers.push_back({"plain", "test_decoding", {"skip-empty-xacts=1"}, {}});
  readers.push_back(
      {"filtered", "test_decoding", {}, {}, {"--format=json", "--op=insert,message"}});
  run_and_compare(50);
}

}  // namespace
}  // namespace walcat::test
