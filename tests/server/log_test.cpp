// --log-format=json.
#include <sys/stat.h>

#include "support/decoding.hpp"

namespace walcat::test {
namespace {

using JsonLog = ServerTest;

TEST_F(JsonLog, HasAnErrorAndItsHintInOneObject) {
  const Outcome outcome = run(stream({"--log-format", " JSON ", "--table=\"\n\xff"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(count(outcome.err, "\n"), 1U);
  EXPECT_EQ(jq("[keys_unsorted, .level, .hint[:4]]", outcome.err),
            R"([["time","level","message","hint"],"error","Give"])");
  EXPECT_EQ(jq(R"(.time | sub("\\.[0-9]{3}Z"; "Z") | now - fromdate | fabs < 100)", outcome.err),
            "true");
  EXPECT_THAT(jq(".level, .message", run(walcat({"--nonsense", "--log-format=json"})).err),
              AllOf(StartsWith("error "), EndsWith("'--nonsense'")));
}

TEST_F(JsonLog, HasWhatTheServerAndLibpqSayEvenWhileConnecting) {
  create_slots();
  write_file(folder / "pgpass", "");
  ::chmod((folder / "pgpass").c_str(), 0644);
  db.sql("ALTER ROLE postgres SET default_tablespace = 'gone'");
  Launch how = launch();
  how.environment["PGPASSFILE"] = folder / "pgpass";
  how.environment["PGOPTIONS"] = "-c client_min_messages=log";
  const std::string log = test::run(stream({"--drain", "-v", "--log-format=json"}), how).err;
  EXPECT_EQ(jq("[., inputs | .level] | unique", log), R"(["debug","notice"])");
  EXPECT_THAT(jq(R"(select(.level == "notice") | .message)", log),
              AllOf(HasSubstr("WARNING: password file"), HasSubstr("\"default_tablespace\""),
                    HasSubstr("LOG:  starting logical decoding")));
  EXPECT_THAT(test::run(stream({"--drain"}), how).err,
              HasSubstr("\nLOG:  starting logical decoding"));
}

using PasswordPrompt = ServerTest;

TEST_F(PasswordPrompt, IsALineOfAJsonLogWhereThereIsNoTerminal) {
  Launch typing = launch();
  typing.input = "secret\n";
  const Outcome outcome = test::run(walcat({"--create-slot", "-W", "--log-format=json"}), typing);
  EXPECT_EQ(jq(".message", outcome.err), "reading the password from standard input");
}

}  // namespace
}  // namespace walcat::test
