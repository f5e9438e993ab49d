#pragma once

#include "support/fixture.hpp"

namespace walcat::test {

/// Runs jq, and returns its lines joined by spaces.
inline std::string jq(const std::string& filter, const std::string& input) {
  std::string out = must_run({"jq", "-cr", filter}, {.input = input});
  std::ranges::replace(out, '\n', ' ');
  return std::string{trim(out)};
}

/// The slot s reads every table through the publication "everything", or through test_decoding.
class DecodingTest : public ServerTest {
 protected:
  explicit DecodingTest(const Cluster::Options& options = {}) : ServerTest(options) {
    db.sql("CREATE PUBLICATION everything FOR ALL TABLES");
  }

  Words source() {
    return db.slot("s", "plugin") == "pgoutput" ? Words{"--publication=everything"} : Words{};
  }

  /// Consumes the slot.
  Outcome read(const Words& extra) {
    db.sql("SELECT txid_current()");  // Flushes what is not transactional.
    return run(stream_to("-", Words{"-n"} + until_now() + source() + extra));
  }

  /// The same as JSON, which must go without a word.
  std::string json(const Words& extra = {}) {
    const Outcome outcome = read(Words{"--format=json"} + extra);
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(outcome.status, 0);
    return outcome.out;
  }
};

}  // namespace walcat::test
