#include <filesystem>

#include "support/fixture.hpp"
#include "support/metrics.hpp"

namespace walcat::test {
namespace {

class Threads : public ServerTest {
 protected:
  /// The threads that would take one of the signals for which walcat has a handler.
  static Words open_to_signals(const Process& process) {
    std::uint64_t handled = 0;
    for (const int signal : {SIGHUP, SIGINT, SIGALRM, SIGTERM}) handled |= 1U << (signal - 1);
    Words threads;
    const std::string tasks = fmt::format("/proc/{}/task", process.pid());
    for (const auto& task : std::filesystem::directory_iterator{tasks}) {
      const std::string status = read_file(task.path() / "status");
      const auto mask = status.find("SigBlk:\t");
      if (mask == std::string::npos) continue;  // The thread has ended.
      if ((std::stoull(status.substr(mask + 8), nullptr, 16) & handled) != handled)
        threads.push_back(task.path().filename());
    }
    return threads;
  }

  static void expect_only_main_thread_takes_signals(const Process& process) {
    // The main thread blocks signals for a moment whenever it starts another.
    Words threads;
    await([&] { return !(threads = open_to_signals(process)).empty(); });
    EXPECT_EQ(threads, Words{std::to_string(process.pid())});
  }

  Scraper scraper;
};

TEST_F(Threads, LeaveAllSignalsToTheMainThread) {
  db.create_slot("s", "pgoutput");
  const Words feed =
      walcat({"--start", "--publication=p", "--format=json", scraper.option(), "--progress"});
  for (const Words& output :
       {Words{"-f", file, "--backfill", "--exactly-once"}, Words{"--exec=cat"}}) {
    const auto client = start(feed + output);
    insert(1);
    await([&] { return scraper["changes_total"] > 0; });
    EXPECT_GT(client->status_field("Threads"), 6);
    expect_only_main_thread_takes_signals(*client);
    EXPECT_THAT(client->stop(), exits(0));
  }

  Process client{feed + Words{fmt::format("--kafka={}:{}", fresh_address(), test_port)}, launch()};
  await([&] {
    return contains(
        test::run({"sh", "-c", fmt::format("cat /proc/{}/task/*/comm", client.pid())}).out,
        "rdk:main");
  });
  expect_only_main_thread_takes_signals(client);
}

TEST_F(Threads, DoNotChangeWhatAClosedPipeAndAFileSizeLimitMean) {
  db.create_slot("s");
  insert(1000);
  const Words drain = stream({"--drain", scraper.option()});
  Pipe pipe;
  pipe.read_end = {};
  EXPECT_EQ(test::run(drain + Words{"-f-"}, launch(pipe.write_end.get())).status, 128 + SIGPIPE);
  EXPECT_THAT(run(Words{"prlimit", "--fsize=4096"} + drain), exits(1, "File too large"));
}

}  // namespace
}  // namespace walcat::test
