#include "support/backfill_chaos.hpp"

namespace walcat::test {
namespace {

class BackfillChaosOn18 : public BackfillChaosTest {
 protected:
  BackfillChaosOn18() : BackfillChaosTest(server_of_version(18)) {}
};

TEST_F(BackfillChaosOn18, EveryFileIsATrueCopyOfTheTables) {
  add_files();
  add_command();
  run_and_compare(3);
}

}  // namespace
}  // namespace walcat::test
