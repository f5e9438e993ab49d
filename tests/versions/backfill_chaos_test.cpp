#include "support/backfill_chaos.hpp"

namespace walcat::test {
namespace {

class BackfillChaosOn19 : public BackfillChaosTest {
 protected:
  BackfillChaosOn19() : BackfillChaosTest(server_of_version(19)) {}
};

TEST_F(BackfillChaosOn19, EveryFileIsATrueCopyOfTheTables) {
  add_files();
  add_command();
  run_and_compare(3);
}

}  // namespace
}  // namespace walcat::test
