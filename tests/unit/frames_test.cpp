#include "walcat/pg/replication/frames.hpp"

#include <random>

#include <gtest/gtest.h>

#include "walcat/base/error.hpp"

namespace walcat::pg {
namespace {

using namespace std::literals;
using enum Dialect;

TEST(Frames, XLogDataHasItsPositionTimeAndPayload) {
  const auto bytes = "w\0\0\0\1\0\0\0\2\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\0\0\1\0row"sv;
  const auto data = std::get<XLogData>(parse_frame(bytes, postgresql));
  EXPECT_EQ(data.start, Lsn{0x100000002});
  EXPECT_EQ(data.sent, 256us);
  EXPECT_EQ(data.payload, "row");
}

TEST(Frames, AKeepaliveHasItsPositionAndWish) {
  const auto keepalive =
      std::get<Keepalive>(parse_frame("k\0\0\0\0\0\0\0\x80--------\1"sv, postgresql));
  EXPECT_EQ(keepalive.wal_end, Lsn{0x80});
  EXPECT_TRUE(keepalive.reply_requested);
}

TEST(Frames, AStatusCountsTimeFromTheYear2000) {
  const auto bytes = encode({.written = Lsn{2}, .flushed = Lsn{1}},
                            std::chrono::sys_days{2000y / 1 / 1} + 5us, postgresql);
  EXPECT_EQ(bytes, "r\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\5\0"s);
}

TEST(Frames, OpenGaussHasLittleEndianStructs) {
  const auto keepalive =
      std::get<Keepalive>(parse_frame("k\2\0\0\0\1\0\0\0modestat--------\0garbage"sv, opengauss));
  EXPECT_EQ(keepalive.wal_end, Lsn{0x100000002});
  EXPECT_FALSE(keepalive.reply_requested);

  std::string status(65, '\0');
  status[0] = 'r';
  status[9] = 2;
  status[17] = status[57] = 1;
  status[49] = 5;
  EXPECT_EQ(encode({.written = Lsn{2}, .flushed = Lsn{1}, .reply_requested = true},
                   std::chrono::sys_days{2000y / 1 / 1} + 5us, opengauss),
            status);
}

bool parses(std::string_view bytes, Dialect dialect) {
  try {
    parse_frame(bytes, dialect);
    return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::protocol);
    return false;
  }
}

TEST(Frames, RandomBytesParseOnlyIfTheyHaveTheLengthOfTheirTypeAndDialect) {
  std::mt19937 random{1};
  for (int round = 0; round < 5000; ++round) {
    // Exactly as long as it says, so that a sanitizer sees any read beyond it.
    std::vector<char> bytes(random() % 40);
    for (char& byte : bytes) byte = "wk\0\xff"sv[random() % 4];
    const std::string_view frame{bytes.data(), bytes.size()};
    for (const auto& [dialect, keepalive_size] : {std::pair{postgresql, 18U}, {opengauss, 33U}}) {
      EXPECT_EQ(parses(frame, dialect),
                (frame.starts_with('w') && frame.size() >= 25) ||
                    (frame.starts_with('k') && frame.size() == keepalive_size));
    }
  }
}

}  // namespace
}  // namespace walcat::pg
