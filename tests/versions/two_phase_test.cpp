#include "support/fixture.hpp"

namespace walcat::test {
namespace {

class TwoPhase : public ServerTest, public ::testing::WithParamInterface<Words> {
 protected:
  TwoPhase() : ServerTest({.bin = server_of_version(19)}) {}
};

// A copy of a slot loses two-phase, so each run gets a slot that was made with it.
TEST_P(TwoPhase, GivesTheOriginalsBytesAndNextRunWhereverItEnds) {
  const std::string plugin = GetParam().empty() ? "test_decoding" : "pgoutput";
  const std::size_t steps = 7;
  const auto slot = [](const std::string& program, std::size_t step) {
    return Words{program, "-d", "postgres", "-S",
                 fmt::format("{}{}", program == walcat_program() ? "ours" : "theirs", step)};
  };
  for (std::size_t step = 0; step < steps; ++step) {
    for (const std::string& program : {original_program(), walcat_program()}) {
      ASSERT_EQ(run(slot(program, step) + Words{"--create-slot", "-t", "-P", plugin}),
                silent_success);
    }
  }
  std::vector<Lsn> ends;
  for (const char* statement :
       {"BEGIN; INSERT INTO t (v) VALUES ('kept')", "PREPARE TRANSACTION 'a'",
        "BEGIN; INSERT INTO t (v) VALUES ('undone'); PREPARE TRANSACTION 'b'",
        "INSERT INTO t (v) VALUES ('between')", "COMMIT PREPARED 'a'", "ROLLBACK PREPARED 'b'",
        "INSERT INTO t (v) VALUES ('last')"}) {
    db.sql(statement);
    ends.push_back(db.lsn("SELECT pg_current_wal_insert_lsn()"));
  }

  for (std::size_t step = 0; step < steps; ++step) {
    std::string all;
    for (const Lsn end : {ends[step], ends.back()}) {
      const Words rest = Words{"--start", "-f", "-", "-E", end.text()} + plugin_options(GetParam());
      const Outcome ours = run(slot(walcat_program(), step) + rest);
      EXPECT_EQ(ours, run(slot(original_program(), step) + rest)) << "step " << step;
      all += ours.out;
    }
    EXPECT_THAT(all, AllOf(HasSubstr("kept"), HasSubstr(GetParam().empty() ? "PREPARE" : "\nP")));
  }
}

INSTANTIATE_TEST_SUITE_P(
    , TwoPhase, ::testing::Values(Words{}, Words{"proto_version=3", "publication_names=p"}),
    [](const auto& test) { return test.param.empty() ? "TestDecoding" : "Pgoutput"; });

}  // namespace
}  // namespace walcat::test
