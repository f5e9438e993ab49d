// A limit on the size of files stands in for a full disk: it also takes a part of a write and then
// fails, and it can be lifted from outside without any privilege.
#include <sys/resource.h>

#include "support/fixture.hpp"

namespace walcat::test {
namespace {

class FullDisk : public ServerTest {
 protected:
  FullDisk() {
    create_slots();
    for (int transaction = 0; transaction < 5; ++transaction) insert(500);
  }

  Launch with_little_room() const {
    Launch how = launch();
    how.prepare = [] {
      const rlimit limit{.rlim_cur = 70'001, .rlim_max = RLIM_INFINITY};
      ::setrlimit(RLIMIT_FSIZE, &limit);
    };
    return how;
  }

  static void make_room(const Process& process) {
    const rlimit limit{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
    ASSERT_EQ(::prlimit(process.pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  }
};

TEST_F(FullDisk, TearsNoLineAndGoesOnWhenSpaceReturns) {
  Process client{stream(until_now()), with_little_room()};
  client.await_message("File too large\nwalcat: disconnected; waiting 5 seconds", 2);
  EXPECT_THAT(output(), EndsWith("\n"));
  make_room(client);
  EXPECT_THAT(client.wait(), exits(0, "error: could not write "));
  EXPECT_EQ(difference(output(), expected()), "");
}

TEST_F(FullDisk, LeavesWholeConfirmedTransactionsWhenItGivesUp) {
  for (const Words& where : {Words{}, Words{"-f", "-"}}) {
    const Outcome outcome = test::run(stream(where + Words{"-n"}), with_little_room());
    EXPECT_THAT(outcome, exits(1, "File too large"));
    append_file(file, outcome.out);
    EXPECT_EQ(difference(output() + unconfirmed(), expected()), "");
  }
}

TEST_F(FullDisk, IsStillAnErrorWhenASignalEndsTheWait) {
  Process client{stream(), with_little_room()};
  client.await_message("waiting 5 seconds");
  EXPECT_EQ(client.stop().status, 1);
  EXPECT_EQ(difference(output() + unconfirmed(), expected()), "");
}

TEST_F(FullDisk, KeepsExactlyOnceWithoutCuttingTheFile) {
  const Words command = stream(Words{"--exactly-once", "-n"} + until_now());
  EXPECT_THAT(test::run(command, with_little_room()), exits(1, "File too large"));
  EXPECT_EQ(run(command), silent_success);
  EXPECT_EQ(difference(output(), expected()), "");
}

TEST_F(FullDisk, ADeviceThatTakesNothingGetsNothingConfirmed) {
  EXPECT_THAT(run(stream_to("/dev/full", Words{"-n"} + until_now())),
              exits(1, "bytes to log file \"/dev/full\": No space left on device"));
  EXPECT_EQ(difference(unconfirmed(), expected()), "");
}

TEST_F(FullDisk, AFileThatCannotBeOpenedIsTriedAgain) {
  file = folder / "later/out";
  Process client{stream(until_now()), launch()};
  client.await_message(fmt::format("could not open log file \"{}\": No such file", file));
  std::filesystem::create_directory(folder / "later");
  EXPECT_EQ(client.wait().status, 0);
  EXPECT_EQ(difference(output(), expected()), "");
}

TEST_F(FullDisk, AFailedSyncIsFinal) {
  const Words failing{"-e", "inject=fsync:error=EIO:when=1"};
  EXPECT_THAT(
      run_traced(failing, stream(until_now())),
      exits(1, fmt::format("error: could not fsync file \"{}\": Input/output error", file)));
  EXPECT_EQ(difference(unconfirmed(), expected()), "");
}

TEST_F(FullDisk, ASlowSyncCostsNoConnection) {
  db.configure("wal_sender_timeout = 2s");
  const Words slow{"-e", "inject=fsync:delay_enter=5s:when=1"};
  EXPECT_EQ(run_traced(slow, stream(Words{"-n", "-s", "0"} + until_now())), silent_success);
  EXPECT_EQ(unconfirmed(), "");
}

}  // namespace
}  // namespace walcat::test
