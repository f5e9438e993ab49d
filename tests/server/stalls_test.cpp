// What --check, /healthz and the metrics say of an output that takes nothing.
#include <list>

#include "support/fixture.hpp"
#include "support/metrics.hpp"

namespace walcat::test {
namespace {

class Stalls : public ServerTest {
 protected:
  struct Feed {
    std::string slot;
    Scraper scraper;
    std::unique_ptr<Process> process;
  };

  Stalls() { db.sql("CREATE ROLE checker LOGIN REPLICATION"); }

  Feed feed(const std::string& slot, const Words& words, int output = -1) {
    db.create_slot(slot);
    Feed made{.slot = slot};
    made.process = std::make_unique<Process>(
        walcat({"--start", "-S", slot, made.scraper.option()}) + words, hurried(output));
    return made;
  }
  /// As another role, which sees little of the feed's sessions.
  Outcome check(const Words& words) const {
    return run(Words{walcat_program(), "--check", "-Uchecker"} + words);
  }
};

TEST_F(Stalls, OfEveryKindOfOutputAreToldByCheckHealthAndMetrics) {
  const Pipe unread;
  std::list<Feed> feeds;
  feeds.push_back(feed("failing", {"--exec=exit 1"}));
  feeds.push_back(feed("hanging", {"--exec=sleep 600", "--stall-timeout=1s"}));
  feeds.push_back(feed("unread", {"-f-", "--stall-timeout=1s"}, unread.write_end.get()));
  feeds.push_back(feed("full", {"-f/dev/full"}));
  feeds.push_back(feed("kafka", {fmt::format("--kafka={}:{}", fresh_address(), test_port)}));
  insert(1);
  for (const Feed& one : feeds) {
    SCOPED_TRACE(one.slot);
    await([&] { return check({"-S", one.slot}).status == 2; });
    EXPECT_THAT(check({"-S", one.slot}).out,
                HasSubstr(fmt::format(R"(slot "{}" has taken nothing for at least)", one.slot)));
    EXPECT_EQ(one.scraper.health(), "stalled\n503");
    EXPECT_EQ(one.scraper["output_stalled"], 1);
    EXPECT_GE(one.scraper["output_failures_total"], 1);
    EXPECT_GT(one.scraper["output_waiting_seconds"], 0);
  }
  EXPECT_EQ(check({}).status, 1);
  EXPECT_EQ(check({"--exclude-slot=*"}).status, 0);
  // The others have left the stream, and what shows their stall holds up no smart shutdown.
  feeds.front().process->stop();
  EXPECT_EQ(db.begin_stop(SIGTERM).wait().status, 0);
}

TEST_F(Stalls, NeedNoOptionAndEndWhenTheOutputMoves) {
  db.create_slot("s");
  Process client{walcat({"--start", "--exec", fmt::format("[ -e {} ]", file)}), hurried()};
  insert(1);
  await([&] { return check({"-Ss"}).status == 2; });
  write_file(file, "");
  await([&] { return check({"-Ss"}).status == 0; });
  EXPECT_THAT(client.stop(), exits(0));
}

TEST_F(Stalls, AreNotSeenInAFeedThatIsIdleOrBusyOrFailsOnce) {
  const Feed idle = feed("idle", {"-f", file, "-s0", "-F0", "--stall-timeout=2s"});
  const Feed busy = feed("busy", {"--exec=sleep 0.05", "--batch-size=1", "--stall-timeout=2s"});
  const Feed flaky = feed("flaky", {"--exec=[ $WALCAT_ATTEMPT = 2 ] && sleep 1"});
  insert(1000);
  await([&] { return idle.scraper["changes_total"] > 0 && busy.scraper["changes_total"] > 0; });
  await([&] { return flaky.scraper["output_failures_total"] > 0; });
  EXPECT_TRUE(holds_for(2500ms, [&] {
    return std::ranges::all_of(std::array{&idle, &busy, &flaky}, [](const Feed* one) {
      return one->scraper.health() == "streaming\n200";
    });
  }));
  EXPECT_EQ(busy.scraper["output_failures_total"], 0);
  EXPECT_EQ(check({}).status, 0);
}

}  // namespace
}  // namespace walcat::test
