#include "walcat/engine/spool.hpp"

#include <array>
#include <tuple>

#include <gtest/gtest.h>

namespace walcat::engine {
namespace {

TEST(Spool, GivesBackWhatItWasGivenWhetherOrNotItSpilled) {
  for (const std::size_t records : {0U, 3U, 3000U}) {
    const auto text = [](std::size_t number) {
      return std::string(number % 2000, static_cast<char>(number));
    };
    Spool spool{"the test"};
    for (std::size_t number = 0; number < records; ++number)
      spool.push({text(number), "+", number % 2 == 0});
    std::size_t number = 0;
    for (; const auto record = spool.pop(); ++number) {
      ASSERT_EQ(record->bytes, text(number) + "+");
      ASSERT_EQ(record->unfinished, number % 2 == 0);
      ASSERT_EQ(record->envelope, nullptr);
    }
    EXPECT_EQ(number, records);
  }
}

TEST(Spool, KeepsARecordsEnvelope) {
  const std::array headers{Header{"op", "tombstone"}, Header{"lsn", ""}};
  const Envelope given{.schema = "s",
                       .table = "t",
                       .key = "k",
                       .tombstone = true,
                       .headers = headers,
                       .lsn = Lsn{7}};
  Spool spool{"the test"};
  spool.push({.envelope = &given});
  const Envelope* const kept = spool.pop().value_or(Record{}).envelope;
  ASSERT_NE(kept, nullptr);
  EXPECT_EQ(std::tie(kept->schema, kept->table, kept->key, kept->ordered_by_key, kept->tombstone,
                     kept->lsn),
            std::tie(given.schema, given.table, given.key, given.ordered_by_key, given.tombstone,
                     given.lsn));
  ASSERT_EQ(kept->headers.size(), 2U);
  EXPECT_EQ(kept->headers[0].value, "tombstone");
  EXPECT_EQ(kept->headers[1].name, "lsn");
}

}  // namespace
}  // namespace walcat::engine
