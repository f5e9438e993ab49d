#include <gtest/gtest.h>

#include "walcat/base/encoding.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/base/pattern.hpp"
#include "walcat/base/pattern_set.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/stored_json.hpp"
#include "walcat/base/units.hpp"
#include "walcat/base/waiter.hpp"

namespace walcat {
namespace {

using namespace std::chrono_literals;

TEST(Lsn, ReadsEitherCaseAndSurroundingSpace) {
  for (const char* text : {"16/B374D848", "16/b374d848", " 16/B374D848\r\n", "00000016/B374D848"}) {
    EXPECT_EQ(Lsn::parse(text), Lsn{0x16B374D848}) << text;
  }
  EXPECT_EQ(Lsn{0x160000000A}.text(), "16/A");
  EXPECT_EQ(Lsn::parse("FFFFFFFF/FFFFFFFF"), Lsn{~std::uint64_t{0}});
}

TEST(Lsn, RefusesWhatIsNotWhollyAPosition) {
  for (const char* text : {"", "/", "1", "1/", "/1", "0/1zzz", "1/2/3", "0x1/0", "123456789/0",
                           "0/123456789", "-1/0", "1 /2"}) {
    EXPECT_FALSE(Lsn::parse(text)) << text;
  }
}

TEST(ServerVersion, TheRepairsToDecodingBeginInTheMiddleOfEachMajorVersion) {
  for (const int version : {120022, 130023, 140017, 150012, 160008, 170004})
    EXPECT_FALSE(has_decoding_repairs(version)) << version;
  for (const int version : {140018, 150013, 170005, 180000})
    EXPECT_TRUE(has_decoding_repairs(version)) << version;
}

TEST(Encoding, AnUnmappedCharacterIsOneReplacementAndSpoilsNoOther) {
  EXPECT_EQ(Encoding{"EUC_JP"}.to_utf8("\xa9\xa1\xc6\xfc\xcb\xdc\xb8\xec"), "\uFFFD日本語");
  EXPECT_EQ(Encoding{"EUC_JP"}.to_utf8("\x8f\xa1\xa1\xc6\xfc"), "\uFFFD日");
  EXPECT_EQ(Encoding{"EUC_KR"}.to_utf8("\xc9\xa1\xc7\xd1"), "\uFFFD한");
  EXPECT_EQ(Encoding{"EUC_CN"}.to_utf8("\xaa\xa1\xb1\xed"), "\uFFFD表");
  EXPECT_EQ(Encoding{"EUC_TW"}.to_utf8("\x8e\xb0\xa1\xa1\xc4\xa1"), "\uFFFD一");
  // The quote that ends a JSON string must survive half a character.
  EXPECT_EQ(Encoding{"EUC_JP"}.to_utf8("\xa9\"\x8f\xa1"), "\uFFFD\"\uFFFD\uFFFD");
}

TEST(Units, AreThoseOfPostgresInAnyCase) {
  EXPECT_EQ(parse_size("1GB"), 1U << 30U);
  EXPECT_EQ(parse_size(" 1.5 kb\r\n"), 1536U);
  EXPECT_EQ(parse_size("10"), 10U);
  EXPECT_EQ(parse_size("2Tb"), std::uint64_t{2} << 40U);
  EXPECT_EQ(parse_duration("1H"), 1h);
  EXPECT_EQ(parse_duration("90"), 90s);
  EXPECT_EQ(parse_duration("0.5 MIN"), 30s);
  EXPECT_EQ(parse_duration("7d"), 168h);
  EXPECT_EQ(parse_duration("0"), 0s);
}

TEST(Units, ASmallAmountDoesNotSwitchAFeatureOff) { EXPECT_EQ(parse_size("0.1"), 1U); }

TEST(Units, RefuseNonsenseAndAmountsPastTheLimit) {
  for (const char* text : {"", "GB", "1G", "-1kB", "1e3", "nan", "inf", "1,5MB", "1025TB", "1h"}) {
    EXPECT_FALSE(parse_size(text)) << text;
  }
  for (const char* text : {"1m", "1h30min", "3651d", "1GB"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Waiter, OneSignalDeliveredTwiceIsNoSecondSignal) {
  Waiter waiter;
  waiter.set_grace(1h);
  const auto deliver = [&](std::initializer_list<int> signals) {
    for (const int signal : signals) ASSERT_EQ(std::raise(signal), 0);
    waiter.wait(Watch{});
  };
  deliver({SIGTERM, SIGTERM});
  EXPECT_TRUE(waiter.stop_requested());
  EXPECT_FALSE(waiter.out_of_time());
  std::this_thread::sleep_until(waiter.stop_time() + 60ms);
  deliver({SIGTERM});
  EXPECT_TRUE(waiter.out_of_time());
}

bool matches(std::string_view pattern, const std::vector<std::string>& names) {
  const auto parsed = Pattern::parse(pattern, 2);
  return parsed && parsed->matches(names);
}

TEST(Patterns, MatchAsTypedOrAsSqlFoldsThem) {
  EXPECT_TRUE(matches("Orders", {"any", "orders"}));
  EXPECT_TRUE(matches("Orders", {"any", "Orders"}));
  EXPECT_FALSE(matches("orders", {"any", "Orders"}));
  EXPECT_FALSE(matches(R"("Orders")", {"any", "orders"}));
  EXPECT_TRUE(matches(" Public . caf?\r\n", {"public", "café"}));
  EXPECT_FALSE(matches("public.*", {"other", "t"}));
}

TEST(Patterns, TakeQuotedAndEscapedTextLiterally) {
  EXPECT_TRUE(matches(R"(s."a.""*"*)", {"s", "a.\"*b"}));
  EXPECT_FALSE(matches(R"("a*")", {"s", "ab"}));
  EXPECT_TRUE(matches(R"(a\.b)", {"s", "a.b"}));
  EXPECT_TRUE(matches("t[].[:digit:]]", {"s", "t."}));
}

TEST(Patterns, AreRefusedIfEmptyOpenOrTooLong) {
  for (const char* text :
       {"", " ", ".", "a.", ".a", "a.b.c", "a[", "a[]", "[!", "\"a", "a\\", "\"\""}) {
    EXPECT_FALSE(Pattern::parse(text, 2)) << text;
  }
}

TEST(Patterns, ACopyOfASetDoesNotSeeLaterAdditions) {
  PatternSet set;
  ASSERT_TRUE(set.add_list("a,a,b*", 2));
  const PatternSet copy = set;
  ASSERT_TRUE(set.add_list("c", 2));
  EXPECT_EQ(copy.matching({"s", "a"}).size(), 1U);
  EXPECT_TRUE(set.matches({"s", "c"}));
  EXPECT_FALSE(copy.matches({"s", "c"}));
}

TEST(StoredJson, IsDiscardedIfTooDeepOrTooWide) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_TRUE(parse_stored_json(nested(32)).is_array());
  EXPECT_TRUE(parse_stored_json(R"("\")" + nested(33) + '"').is_string());
  std::string wide = "[";
  for (int item = 0; item < 2'000'000; ++item) wide += "{},";
  for (const std::string& text : {nested(33), wide + "{}]", std::string{"{"}}) {
    const nlohmann::json parsed = parse_stored_json(text);
    EXPECT_TRUE(parsed.is_discarded());
    EXPECT_THROW(parsed.at("version"), nlohmann::json::exception);
  }
}

}  // namespace
}  // namespace walcat
