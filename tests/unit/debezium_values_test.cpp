#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "walcat/format/debezium/converter.hpp"
#include "walcat/value/number.hpp"
#include "walcat/value/time.hpp"

namespace walcat::format::debezium {
namespace {

using value::Decimal;
using value::Timestamp;
using Kind = ColumnType::Kind;

std::string converted_to(const ColumnType& type, std::string_view text,
                         const Options& options = {}) {
  std::string out;
  Converter{options, Converter::Style::json}.append(out, type, text);
  return out;
}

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
  const Options doubles{.decimals = Options::Decimals::as_double};
  EXPECT_EQ(converted_to({Kind::numeric}, "-1" + std::string(400, '0'), doubles), R"("-Infinity")");
  EXPECT_EQ(converted_to({Kind::numeric}, "0." + std::string(400, '0') + "1", doubles), "0.0");
}

TEST(DebeziumTimes, EveryDayOfTheServerComesBackFromItsText) {
  for (std::int64_t day = -2'440'588; day < 2'145'042'906; day += day < 900'000 ? 997 : 999'983) {
    std::string iso;
    value::append_iso_date(iso, day);
    const int year = std::stoi(iso);
    const std::string text = fmt::format("{:04}{}{}", year > 0 ? year : 1 - year,
                                         iso.substr(iso.size() - 6), year > 0 ? "" : " BC");
    ASSERT_EQ(Timestamp::parse(text).value_or(Timestamp{}).days, day) << text;
  }
}

TEST(DebeziumVectors, ASparseOneMayBeEmptyAndIsLongOnlyIfItsColumnSaysSo) {
  EXPECT_EQ(converted_to({Kind::sparsevec}, "{}/3"), R"({"dimensions":3,"vector":[]})");
  EXPECT_EQ(converted_to({Kind::sparsevec, 40000}, "{40000:1}/40000"),
            R"({"dimensions":40000,"vector":[[40000,1.0]]})");
  for (const char* text : {"{1:1}/40000", "", "3", "{1:1}", "{1:x}/3", "{x:1}/3"})
    EXPECT_EQ(converted_to({Kind::sparsevec}, text), "null") << text;
  for (const char* text : {"", "[", "(1,2)", "[1,]"})
    EXPECT_EQ(converted_to({Kind::vector}, text), "null") << text;
}

TEST(DebeziumGeometry, HasTheSridOfEitherByteOrder) {
  std::string out;
  for (const char* text :
       {"0107000020E610000000000000", "0020000007000010E600000000", "010700000000000000"})
    out += converted_to({Kind::geometry}, text);
  EXPECT_EQ(converted_to({Kind::geometry}, "POINT(1 2)"), "null");
  EXPECT_EQ(out, R"({"wkb":"AQcAACDmEAAAAAAAAA==","srid":4326})"
                 R"({"wkb":"ACAAAAcAABDmAAAAAA==","srid":4326})"
                 R"({"wkb":"AQcAAAAAAAAA","srid":null})");
}

}  // namespace
}  // namespace walcat::format::debezium
