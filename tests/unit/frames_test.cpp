#include "walcat/pg/replication/frames.hpp"

#include <random>

#include <gtest/gtest.h>

#include "walcat/base/error.hpp"

namespace walcat::pg {
namespace {

using namespace std::literals;

TEST(Frames, XLogDataHasItsPositionTimeAndPayload) {
  const auto bytes = "w\0\0\0\1\0\0\0\2\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\0\0\1\0row"sv;
  const auto data = std::get<XLogData>(parse_frame(bytes));
  EXPECT_EQ(data.start, Lsn{0x100000002});
  EXPECT_EQ(data.sent, 256us);
  EXPECT_EQ(data.payload, "row");
}

TEST(Frames, AKeepaliveHasItsPositionAndWish) {
  const auto keepalive = std::get<Keepalive>(parse_frame("k\0\0\0\0\0\0\0\x80--------\1"sv));
  EXPECT_EQ(keepalive.wal_end, Lsn{0x80});
  EXPECT_TRUE(keepalive.reply_requested);
}

TEST(Frames, AStatusCountsTimeFromTheYear2000) {
  const auto bytes =
      encode({.written = Lsn{2}, .flushed = Lsn{1}}, std::chrono::sys_days{2000y / 1 / 1} + 5us);
  EXPECT_EQ(std::string(bytes.begin(), bytes.end()),
            "r\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\5\0"s);
}

bool parses(std::string_view bytes) {
  try {
    parse_frame(bytes);
    return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::protocol);
    return false;
  }
}

TEST(Frames, RandomBytesParseOnlyIfTheyAreLongEnoughForTheirType) {
  std::mt19937 random{1};
  for (int round = 0; round < 5000; ++round) {
    // Exactly as long as it says, so that a sanitizer sees any read beyond it.
    std::vector<char> bytes(random() % 40);
    for (char& byte : bytes) byte = "wk\0\xff"sv[random() % 4];
    const std::string_view frame{bytes.data(), bytes.size()};
    EXPECT_EQ(parses(frame), (frame.starts_with('w') && frame.size() >= 25) ||
                                 (frame.starts_with('k') && frame.size() >= 18));
  }
}

}  // namespace
}  // namespace walcat::pg
