#include "support/fixture.hpp"
#include "support/proxy.hpp"

namespace walcat::test {
namespace {

namespace fs = std::filesystem;

class Rotating : public ServerTest {
 protected:
  Rotating() { create_slots(); }

  void expect_whole_transactions_in_order() {
    EXPECT_EQ(difference(read_generations(file), expected()), "");
    for (const std::string& path : generations(file)) {
      const std::string content = read_file(path);
      EXPECT_EQ(count(content, tested().begin), count(content, tested().commit)) << path;
    }
  }

  /// logrotate renames the file while the client has half a transaction.
  std::unique_ptr<Process> rename_inside_a_transaction(const Words& mode) {
    insert(3000);
    insert(1);
    proxy.hold_after(100'000);
    auto client = start(stream(mode + Words{"-h", proxy.host()}));
    await([&] { return proxy.holding() && !output().empty(); });
    fs::rename(file, file + ".1");
    return client;
  }

  Proxy proxy{db.host()};
};

class RotatingModes : public Rotating, public ::testing::WithParamInterface<Words> {};

TEST_P(RotatingModes, BySizeEndsEachFileAtTheFirstBoundaryPastIt) {
  for (int run_number = 0; run_number < 2; ++run_number) {
    for (int transaction = 0; transaction < 30; ++transaction) insert(5);
    ASSERT_EQ(run(stream(GetParam() + Words{"--rotate-size=1 KB"} + until_now())), silent_success);
  }
  expect_whole_transactions_in_order();
  auto rotated = generations(file);
  rotated.pop_back();
  ASSERT_GT(rotated.size(), 10U);
  for (const std::string& path : rotated) {
    EXPECT_GE(fs::file_size(path), 1024U);
    EXPECT_LT(read_file(path).rfind(tested().begin), 1024U);
  }
}

TEST_P(RotatingModes, KeepsTheLastFilesOrTheYoungOnesAndNothingElseIsRemoved) {
  const Words strangers{file + ".1", file + ".20200101000000000.gz", file + "x.20200101000000000"};
  for (const std::string& path : strangers) write_file(path, "");
  const auto rotated = [&] {
    Words paths;
    for (const auto& entry : fs::directory_iterator{folder.path()}) {
      const std::string path = entry.path();
      if (path.starts_with(file + ".2") && !path.ends_with(".gz")) paths.push_back(path);
    }
    std::ranges::sort(paths);
    return paths;
  };
  const auto keeping = [&](const std::string& limit) {
    return stream(GetParam() + Words{"--rotate-size=1", "--rotate-keep=" + limit});
  };
  for (int transaction = 0; transaction < 5; ++transaction) insert(1);
  ASSERT_EQ(run(keeping("2") + until_now()), silent_success);
  const Words last = rotated();
  ASSERT_EQ(last.size(), 2U);
  EXPECT_THAT(expected(), EndsWith(read_file(last[0]) + read_file(last[1]) + output()));

  write_file(file + ".20200101000000000", "");
  ASSERT_EQ(run(keeping("1H") + until_now()), silent_success);
  EXPECT_EQ(rotated(), last);

  const auto client = start(keeping("500ms"));
  insert(1);
  await([&] {
    return std::ranges::any_of(rotated(), [&](const auto& path) { return path > last[1]; });
  });
  await([&] { return rotated().empty(); });
  EXPECT_EQ(client->stop(), silent_success);
  EXPECT_EQ(run(keeping("1") + until_now()), silent_success) << "no checkpoint needs them";
  for (const std::string& path : strangers) EXPECT_TRUE(fs::exists(path)) << path;
}

TEST_P(RotatingModes, ByAgeNeedsNoTrafficAndMakesNoEmptyFiles) {
  const auto client = start(stream(GetParam() + Words{"--rotate-interval=200MS", "-s", "0"}));
  for (const std::size_t files : {2U, 3U}) {
    insert(1);
    await([&] { return generations(file).size() == files; });
    EXPECT_TRUE(holds_for(600ms, [&] { return generations(file).size() == files; }));
  }
  EXPECT_EQ(client->stop(), silent_success);
  expect_whole_transactions_in_order();
}

TEST_P(RotatingModes, SighupWaitsForTheEndOfTheTransaction) {
  const auto client = rename_inside_a_transaction(GetParam());
  client->signal(SIGHUP);
  EXPECT_TRUE(holds_for(300ms, [&] { return !fs::exists(file); }));
  proxy.release();
  await([&] { return contains(output(), tested().commit); });
  EXPECT_EQ(client->stop(), silent_success);
  EXPECT_EQ(count(output(), tested().insert), 1U);
  expect_whole_transactions_in_order();
}

TEST_P(RotatingModes, NothingIsConfirmedInARenamedFileThatIsDeletedTooEarly) {
  const auto client = rename_inside_a_transaction(GetParam());
  client->signal(SIGHUP);
  const auto size = fs::file_size(file + ".1");
  proxy.hold_after(50'000);
  await([&] { return proxy.holding() && fs::file_size(file + ".1") > size + 30'000; });
  fs::remove(file + ".1");
  proxy.release();
  EXPECT_THAT(client->wait(), exits(1, "was deleted while it was being written", "delaycompress"));
  EXPECT_EQ(difference(unconfirmed(), expected()), "");
}

INSTANTIATE_TEST_SUITE_P(, RotatingModes, ::testing::Values(Words{}, Words{"--exactly-once"}),
                         [](const auto& test) {
                           return test.param.empty() ? "Plain" : "ExactlyOnce";
                         });

TEST_F(Rotating, AFileThatIsMovedAwayOrDeletedGetsNothingMore) {
  const auto client = start(stream());
  insert(1);
  const std::string first = expected();
  await_output(first);
  fs::remove(file);
  insert(1);
  await_output(expected().substr(first.size()));
  EXPECT_THAT(client->stop(), exits(0, "was deleted; going on in a new one"));
}

TEST_F(Rotating, ASymbolicLinkIsRefused) {
  fs::create_symlink(folder / "target", file);
  EXPECT_THAT(run(stream({"--rotate-size=1MB"})), exits(1, "which is a symbolic link"));
}

TEST_F(Rotating, AKillAfterLogrotatesRenameIsMadeGoodInTheRenamedFile) {
  rename_inside_a_transaction({"--exactly-once"})->stop(SIGKILL);
  write_file(file, "");
  proxy.cut();
  await([&] { return !db.active("s"); });
  EXPECT_EQ(run(stream(Words{"--exactly-once"} + until_now())), silent_success);
  EXPECT_EQ(count(output(), tested().insert), 1U);
  expect_whole_transactions_in_order();
}

}  // namespace
}  // namespace walcat::test
