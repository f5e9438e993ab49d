// What an earlier run has left at the end of the file.
#include <fcntl.h>

#include "support/decoding.hpp"

namespace walcat::test {
namespace {

class TornLine : public DecodingTest {
 protected:
  /// What is left of `content` after a run that appends one row to it.
  std::string kept_of(const std::string& content, const Words& mode, const std::string& warning) {
    db.copy_slot("reference", "s");
    const std::string appended = peek_with_walcat("s", without_exactly_once(mode));
    std::filesystem::remove(file + ".walcat");
    write_file(file, content);
    EXPECT_THAT(run(stream(mode + until_now())), exits(0, warning)) << content;
    db.sql("SELECT pg_drop_replication_slot('s')");
    EXPECT_THAT(output(), EndsWith(appended));
    return output().substr(0, output().size() - appended.size());
  }

  void prepare(const std::string& plugin) {
    db.create_slot("reference", plugin);
    insert(1);
  }

  static Words without_exactly_once(Words mode) {
    std::erase(mode, "--exactly-once");
    return mode;
  }

  const std::string removed = "warning: removed an unfinished line";
  const std::string ended = "may be incomplete; added a newline";
};

TEST_F(TornLine, OfTheSameFormatIsRemovedAndAnyOtherIsEnded) {
  prepare("pgoutput");
  for (const Words& mode : {Words{}, Words{"--exactly-once"}}) {
    const Words json = mode + Words{"--publication=p", "--format=json"};
    EXPECT_EQ(kept_of("{}\n{\"op\":\"ins", json, removed), "{}\n");
    EXPECT_EQ(kept_of("{\"o", json, removed), "");
    EXPECT_EQ(kept_of(R"({"op":"insert","new":{"v":"\\\"}}"})", json, removed), "");
    for (const std::string line : {R"({"op":"begin","v":"{\\"})", R"({"action":"I)", "a note"}) {
      EXPECT_EQ(kept_of(line, json, ended), line + "\n");
    }
  }
  const std::string huge = R"({"change":[{"kind":")" + std::string(3'000'000, 'x');
  EXPECT_EQ(kept_of("\n" + huge, {"--publication=p", "--format=wal2json"}, removed), "\n");
}

TEST_F(TornLine, OfRawOutputIsRemovedOnlyIfItsTransactionMustComeAgain) {
  prepare("test_decoding");
  EXPECT_EQ(kept_of("BEGIN 7\ntable public.t: INSERT: id[integer]:1", {}, removed), "BEGIN 7\n");
  EXPECT_EQ(kept_of("COMMIT 7", {}, ended), "COMMIT 7\n");
}

TEST_F(TornLine, IsAlsoFoundBehindStandardOutput) {
  prepare("test_decoding");
  write_file(file, "BEG");
  const Descriptor appending{::open(file.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)};
  const std::string changes = expected();
  EXPECT_THAT(
      test::run(stream_to("-", Words{"-Sreference"} + until_now()), launch(appending.get())),
      exits(0, removed));
  EXPECT_EQ(output(), changes);
}

}  // namespace
}  // namespace walcat::test
