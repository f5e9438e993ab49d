#pragma once

#include "support/decoding.hpp"
#include "support/versions.hpp"

namespace walcat::test {

/// Runs walcat as a cron job would, under a role with only REPLICATION.
class CronTest : public ServerTest, public ::testing::WithParamInterface<int> {
 protected:
  CronTest() : ServerTest({.bin = server_of_version(GetParam())}) {
    db.sql("CREATE ROLE cron LOGIN REPLICATION");
  }

  Launch from_cron() const {
    Launch how = launch();
    how.environment["PGUSER"] = "cron";
    how.environment["XDG_STATE_HOME"] = folder.path();
    return how;
  }
  Outcome care(const Words& words) const {
    return test::run(Words{walcat_program()} + words, from_cron());
  }

  static bool counts_itself() { return GetParam() < 17; }
  std::string state_file = folder / "walcat/slots.json";
};

}  // namespace walcat::test
