// The README, getting-started.md, troubleshooting.md and the guides do what they show.

#include "install/walkthrough.hpp"

namespace walcat::test {
namespace {

Words guide_names() {
  Words names;
  for (const auto& entry : std::filesystem::directory_iterator{source_dir() + "/docs/guides"})
    names.push_back(entry.path().stem());
  std::ranges::sort(names);
  return names;
}

/// The first block of the page that has this text.
std::string block_with(const std::string& page, const std::string& text) {
  for (const PageStep& step : read_steps(page)) {
    if (contains(step.text, text)) return step.text;
  }
  throw std::runtime_error{fmt::format("{} has no block with {}", page, text)};
}

TEST(GettingStarted, PrintsWhatItShowsAndLeavesNothingBehind) {
  Walkthrough reader;
  reader.follow("docs/getting-started.md");
  EXPECT_EQ(reader.psql("SELECT slot_name FROM pg_replication_slots UNION ALL "
                        "SELECT rolname FROM pg_roles WHERE rolname = 'walcat'"),
            silent_success);
}

TEST(Troubleshooting, RecoversFromAnInvalidatedSlot) {
  Walkthrough reader;
  reader.set_up();
  reader.follow("docs/troubleshooting.md");
}

TEST(Readme, EachCommandRunsOnAServer19WithDefaultSettings) {
  Walkthrough reader;
  reader.set_up();
  int order = 2;
  const auto expect_to_deliver = [&](const std::string& option, const auto& delivered) {
    SCOPED_TRACE(option);
    reader.start_streaming("exec " + block_with("README.md", option));
    const std::string state = fmt::format("order_{}", ++order);
    reader.psql(fmt::format("INSERT INTO orders VALUES ({}, '{}')", order, state));
    await([&] { return contains(delivered(), state); });
    EXPECT_THAT(reader.stop_streaming(), exits(0));
    EXPECT_THAT(reader.streamed(), Not(HasSubstr("warning")));
  };

  expect_to_deliver("--watch", [&] { return reader.streamed(); });
  await([&] { return reader.psql("SHOW effective_wal_level").out == "replica\n"; });

  expect_to_deliver("--to=file", [&] {
    const std::string lines = reader.file("app.jsonl");
    return contains(lines, "backfill_end") ? lines : "";
  });
  EXPECT_GE(count(reader.file("app.jsonl"), R"("op":"read")"), 3U);

  const Broker& broker = reader.start_broker();
  expect_to_deliver("--to=kafka", [&] { return broker.read("events.public.orders"); });

  reader.psql("CREATE DATABASE replica OWNER walcat");
  expect_to_deliver("--to=postgresql",
                    [&] { return reader.shell("psql -X replica -c 'TABLE orders'").out; });

  expect_to_deliver("--to=duckdb", [&] {
    return reader.shell("duckdb -readonly warehouse.duckdb 'FROM public.orders'").out;
  });
  // What a connector leaves behind.
  reader.psql(
      "CREATE PUBLICATION dbz_publication FOR ALL TABLES; "
      "SELECT pg_create_logical_replication_slot('debezium', 'pgoutput')");
  expect_to_deliver("--kafka", [&] { return broker.read("shop.public.orders"); });

  for (const char* feed : {"--to=file", "--to=kafka", "--to=postgresql", "--to=duckdb"}) {
    EXPECT_EQ(reader.shell(fmt::format("{} --drop-slot", trim(block_with("README.md", feed)))),
              silent_success);
  }
  EXPECT_EQ(reader.shell("walcat -d app -S debezium --drop-slot"), silent_success);
  await([&] { return reader.psql("SHOW effective_wal_level").out == "replica\n"; });
  EXPECT_EQ(
      std::ranges::count_if(read_steps("README.md"),
                            [](const PageStep& step) { return step.text.starts_with("walcat "); }),
      order - 2)
      << "the README has a command that this test does not run";
}

class Guide : public ::testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(, Guide, ::testing::ValuesIn(guide_names()), [](const auto& test) {
  return with_replacements(test.param, {{"-", "_"}});
});

TEST_P(Guide, PrintsWhatItShows) {
  const std::map<std::string, int> older{{"moving", 13}, {"upgrading", 17}};
  Walkthrough reader{older.contains(GetParam()) ? older.at(GetParam()) : 19};
  reader.set_up();
  reader.follow("docs/guides/" + GetParam() + ".md");
}

}  // namespace
}  // namespace walcat::test
