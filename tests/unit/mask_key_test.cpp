#include "walcat/change/mask_key.hpp"

#include <limits>
#include <set>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "walcat/change/mask.hpp"

namespace walcat::change {
namespace {

constexpr const char* secret = "0123456789abcdef";

template <typename Number>
bool fits(std::int64_t number) {
  return number >= std::numeric_limits<Number>::min() &&
         number <= std::numeric_limits<Number>::max();
}

TEST(MaskKey, PermutesEverySmallint) {
  MaskKey key{secret};
  std::set<std::int64_t> results;
  int unmoved = 0;
  for (std::int64_t number = -32768; number <= 32767; ++number) {
    const std::int64_t result = key.permute(number);
    ASSERT_TRUE(fits<std::int16_t>(result) && (result > 0) == (number > 0)) << number;
    results.insert(result);
    unmoved += result == number ? 1 : 0;
  }
  EXPECT_EQ(results.size(), 65536U);
  EXPECT_LT(unmoved, 10);
}

TEST(MaskKey, KeepsWiderNumbersApartAndWithinTheirTypes) {
  MaskKey key{secret};
  std::set<std::int64_t> numbers;
  for (const std::int64_t edge : {std::int64_t{1} << 15, std::int64_t{1} << 31, INT64_MAX - 500}) {
    for (std::int64_t step = -500; step <= 500; ++step)
      numbers.insert({edge + step, -(edge + step) - 1});
  }
  std::set<std::int64_t> results;
  for (const std::int64_t number : numbers) {
    const std::int64_t result = key.permute(number);
    ASSERT_EQ(fits<std::int16_t>(result), fits<std::int16_t>(number)) << number;
    ASSERT_EQ(fits<std::int32_t>(result), fits<std::int32_t>(number)) << number;
    results.insert(result);
  }
  EXPECT_EQ(results.size(), numbers.size());
}

// Copies that were masked by an earlier release have to stay joinable.
TEST(MaskKey, GivesTheSameResultsInEveryRelease) {
  MaskKey key{secret};
  EXPECT_EQ(fmt::format("{} {} {} {:x}", key.permute(1), key.permute(-100'000),
                        key.permute(INT64_MAX), key.id()),
            "25535 -70391212 4178359573026749433 22d1a89a");
}

TEST(MaskKey, UnsealsOnlyWhatItHasSealed) {
  const MaskKey key{secret};
  std::string sealed = key.seal("cursor");
  EXPECT_EQ(sealed.find("cursor"), std::string::npos);
  EXPECT_EQ(key.unseal(sealed), "cursor");
  EXPECT_EQ(MaskKey{"another key of 16 bytes"}.unseal(sealed), std::nullopt);
  EXPECT_EQ(key.unseal(sealed.substr(0, 5)), std::nullopt);
  ++sealed.back();
  EXPECT_EQ(key.unseal(sealed), std::nullopt);
}

TEST(Mask, LetsOnlyDefaultsWithoutAConstantBeShown) {
  for (const char* shown : {"now()", "public.next_id()", "nextval('public.s'::regclass)"})
    EXPECT_TRUE(is_harmless_default(shown)) << shown;
  for (const char* hidden : {"42", "'x'::text", "f('x')", "(7 + f())", "nextval('s'::regclass) + 7",
                             "nextval('s'::regclass) || 'x'::regclass)"})
    EXPECT_FALSE(is_harmless_default(hidden)) << hidden;
}

}  // namespace
}  // namespace walcat::change
