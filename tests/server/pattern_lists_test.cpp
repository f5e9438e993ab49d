// A pattern with unquoted commas matches as typed and as a list.
#include "support/decoding.hpp"

namespace walcat::test {
namespace {

class PatternLists : public DecodingTest {
 protected:
  PatternLists() {
    db.sql(
        R"(CREATE TABLE a (id int, email text, phone text); CREATE TABLE b (id int); CREATE TABLE "c,d" (id int))");
    db.create_slot("s", "pgoutput");
    db.sql(
        R"(INSERT INTO a VALUES (1, 'e', 'p'); INSERT INTO b VALUES (2); INSERT INTO "c,d" VALUES (3))");
  }

  Outcome look(const std::string& option) { return read({"--peek", "--format=json", option}); }
  /// With whatever is said on standard error.
  std::string tables(const std::string& option) {
    const Outcome outcome = look(option);
    return jq(".table", outcome.out) + outcome.err;
  }
};

TEST_F(PatternLists, MatchEachItemOrTheWhole) {
  for (const char* list : {"a,b", "A, b", "public.a,public.b", "a,,b,"})
    EXPECT_EQ(tables(fmt::format("--table={}", list)), "a b") << list;
  EXPECT_EQ(tables("--table=c,d"), "c,d");
  EXPECT_EQ(tables(R"(--table="c,d",b)"), "b c,d");
  EXPECT_EQ(tables("--exclude-table=a,b"), "c,d");
  EXPECT_EQ(jq(".new", look("--exclude-column=email,phone").out), R"({"id":1} {"id":2} {"id":3})");
}

TEST_F(PatternLists, WarnOfTheItemThatMatchesNothing) {
  EXPECT_EQ(tables("--table=a,typo"), "awalcat: warning: --table=typo matches no table\n");
  EXPECT_EQ(tables(R"(--table="a,b")"), "walcat: warning: --table=\"a,b\" matches no table\n");
  EXPECT_THAT(look("--table=a,b.c.d"), exits(1, "invalid value"));
}

TEST_F(PatternLists, StandInACheckpointAsTyped) {
  ASSERT_EQ(run(stream({"--exactly-once", "--drain", "--publication=everything", "--format=json",
                        "--table=a,b"})),
            silent_success);
  EXPECT_EQ(jq(".options", read_file(file + ".walcat")),
            R"(["--format=json","--publication=everything","--table=a,b"])");
}

TEST_F(PatternLists, OfAMegabyteCostLittleTimeAndMemory) {
  std::string plain = "a";
  std::string quoted = R"("a")";
  for (int number = 0; number < 10'000; ++number) {
    plain += fmt::format(",{:_<80}", fmt::format("t{}", number));
    quoted += fmt::format(R"(, "t{}")", number);
  }
  write_file(folder / "plain", "table = " + plain);
  write_file(folder / "quoted", fmt::format("exclude-column = [{}]", quoted));
  const auto client =
      start(stream({"--publication=everything", "--format=json", "--config=" + folder / "plain",
                    "--config=" + folder / "quoted"}));
  await([&] { return output().ends_with('\n'); });
  EXPECT_EQ(jq(".table", output()), "a");
  EXPECT_LT(client->status_field("VmHWM"), 1'000'000);  // In kB, with room for a sanitizer.

  write_file(folder / "plain", "table = " + plain + ",a.b.c");
  EXPECT_THAT(look("--config=" + folder / "plain"),
              exits(1, R"(invalid value "a..." for option --table)", "at most 1024 bytes"));
}

}  // namespace
}  // namespace walcat::test
