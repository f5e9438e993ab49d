#include <gtest/gtest.h>

#include "support/files.hpp"
#include "support/programs.hpp"
#include "walcat/slots/state_file.hpp"

namespace walcat::slots {
namespace {

using namespace std::chrono_literals;

pg::SlotList look(pg::Timestamp now, std::uint64_t wal_end) {
  return {.slots = {{.name = "orders",
                     .logical = true,
                     .plugin = "pgoutput",
                     .database = "café",
                     .confirmed = Lsn{0x100}}},
          .now = now,
          .wal_end = Lsn{wal_end}};
}

constexpr pg::Timestamp start{1'800'000'000s};

std::optional<Duration> inactivity_at(const History& history, const pg::SlotList& list) {
  return inactivity(list.slots.front(), list, history);
}

TEST(History, CountsOnlyFromWhenThereWasSomethingToRead) {
  const History idle = history_after({}, look(start, 0x100));
  EXPECT_EQ(inactivity_at(idle, look(start + 5h, 0x200)), std::nullopt);
  const History waiting =
      history_after(history_after(idle, look(start + 5h, 0x200)), look(start + 6h, 0x300));
  EXPECT_EQ(inactivity_at(waiting, look(start + 7h, 0x300)), 2h);
}

TEST(History, CountsAnewIfTheClockWentBack) {
  const History history = history_after({}, look(start, 0x200));
  EXPECT_EQ(inactivity_at(history, look(start - 1h, 0x200)), std::nullopt);
}

TEST(History, CountsAnewAfterARestartOfTheServer) {
  const History history = history_after({}, look(start, 0x200));
  pg::SlotList later = look(start + 2h, 0x200);
  later.started = start + 1h;
  EXPECT_EQ(inactivity_at(history, later), std::nullopt);
}

TEST(StateFile, OfVersion1OpensWholeAndIsWrittenTheSame) {
  const std::string released = test::source_dir() + "/tests/data/slots-v1.json";
  const Histories histories = StateFile{released}.load();
  EXPECT_EQ(inactivity_at(histories.at("7723273784400848593 port 5432"), look(start + 1h, 0x200)),
            1h);
  const test::TempDir folder;
  StateFile{folder / "state"}.store(histories);
  EXPECT_EQ(test::read_file(folder / "state"), test::read_file(released));
}

}  // namespace
}  // namespace walcat::slots
