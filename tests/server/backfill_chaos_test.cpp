#include "support/backfill_chaos.hpp"

namespace walcat::test {
namespace {

using BackfillChaos = BackfillChaosTest;

TEST_F(BackfillChaos, EveryFileIsATrueCopyOfTheTables) {
  add_files();
  run_and_compare(3);
}

}  // namespace
}  // namespace walcat::test
