#include "support/fixture.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

using Replay = ServerTest;

TEST_F(Replay, ThatDiffersAfterItsFirstMessageReplacesWhatWasWritten) {
  db.sql("CREATE TABLE stamped (at timestamptz)");
  create_slots();
  db.sql("INSERT INTO stamped SELECT now() FROM generate_series(1, 2000)");
  Proxy proxy{db.host()};
  proxy.hold_after(50'000);
  Process client{stream({"-h", proxy.host()}), hurried()};
  await([&] { return proxy.holding() && !output().empty(); });
  db.sql("ALTER ROLE postgres SET TimeZone = 'GMT-9'; SET TimeZone = 'GMT-9'");
  proxy.cut();
  await([&] { return contains(output(), "COMMIT"); });
  EXPECT_THAT(client.stop(), exits(0, "has come back different"));
  EXPECT_EQ(difference(output(), expected().substr(0, output().size())), "");
  EXPECT_EQ(count(output(), "+09'"), 2000U);
}

}  // namespace
}  // namespace walcat::test
