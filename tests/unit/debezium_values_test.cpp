#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "walcat/format/debezium/geometry.hpp"
#include "walcat/format/debezium/numbers.hpp"
#include "walcat/format/debezium/times.hpp"
#include "walcat/format/debezium/vectors.hpp"

namespace walcat::format::debezium {
namespace {

TEST(DebeziumDecimals, BytesAreTheShortestTwosComplement) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): seeded, so that a failure repeats
  std::mt19937_64 random{1};
  for (int round = 0; round < 2000; ++round) {
    const std::int64_t number =
        static_cast<std::int64_t>(random()) / (std::int64_t{1} << (random() % 63));
    const std::string bytes =
        Decimal::parse(std::to_string(number)).value_or(Decimal{}).unscaled_bytes();
    std::uint64_t bits = number < 0 ? ~std::uint64_t{0} : 0;
    for (const char byte : bytes) bits = (bits << 8U) | static_cast<unsigned char>(byte);
    ASSERT_EQ(static_cast<std::int64_t>(bits), number);
    const auto magnitude = static_cast<std::uint64_t>(number < 0 ? ~number : number);
    ASSERT_EQ(bytes.size(), (std::bit_width(magnitude) / 8) + 1) << number;
  }
}

TEST(DebeziumDecimals, MoneyIsReadInAnyLocale) {
  EXPECT_EQ(Decimal::parse_money("-1.234,50 €", 2).text(), "-1234.50");
  EXPECT_EQ(Decimal::parse_money("($0.05)", 2).text(), "-0.05");
  EXPECT_EQ(Decimal::parse_money("￥1,234", 0).text(), "1234");
}

TEST(DebeziumFloats, ANumericBeyondADoubleBecomesAnInfinityOrZero) {
  std::string out;
  append_float<double>(out, "-1" + std::string(400, '0'), "'");
  append_float<double>(out, "0." + std::string(400, '0') + "1", "'");
  EXPECT_EQ(out, "'-Infinity'0.0");
}

TEST(DebeziumTimes, EveryDayOfTheServerComesBackFromItsText) {
  for (std::int64_t day = -2'440'588; day < 2'145'042'906; day += day < 900'000 ? 997 : 999'983) {
    std::string iso;
    append_iso_date(iso, day);
    const int year = std::stoi(iso);
    const std::string text = fmt::format("{:04}{}{}", year > 0 ? year : 1 - year,
                                         iso.substr(iso.size() - 6), year > 0 ? "" : " BC");
    ASSERT_EQ(Timestamp::parse(text).value_or(Timestamp{}).days, day) << text;
  }
}

TEST(DebeziumVectors, ASparseOneMayBeEmptyAndIsLongOnlyIfItsColumnSaysSo) {
  std::string out;
  EXPECT_TRUE(append_sparse_vector(out, {}, "{}/3"));
  EXPECT_TRUE(append_sparse_vector(out, {.modifier = 40000}, "{40000:1}/40000"));
  for (const char* text : {"{1:1}/40000", "", "3", "{1:1}", "{1:x}/3", "{x:1}/3"})
    EXPECT_FALSE(append_sparse_vector(out, {}, text)) << text;
  for (const char* text : {"", "[", "(1,2)", "[1,]"}) EXPECT_FALSE(append_vector(out, {}, text));
  EXPECT_EQ(out, R"({"dimensions":3,"vector":[]}{"dimensions":40000,"vector":[[40000,1.0]]})");
}

TEST(DebeziumGeometry, HasTheSridOfEitherByteOrder) {
  std::string out;
  EXPECT_TRUE(append_postgis(out, "0107000020E610000000000000"));
  EXPECT_TRUE(append_postgis(out, "0020000007000010E600000000"));
  EXPECT_TRUE(append_postgis(out, "010700000000000000"));
  EXPECT_FALSE(append_postgis(out, "POINT(1 2)"));
  EXPECT_EQ(out, R"({"wkb":"AQcAACDmEAAAAAAAAA==","srid":4326})"
                 R"({"wkb":"ACAAAAcAABDmAAAAAA==","srid":4326})"
                 R"({"wkb":"AQcAAAAAAAAA","srid":null})");
}

}  // namespace
}  // namespace walcat::format::debezium
