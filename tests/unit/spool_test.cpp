#include "walcat/sink/spool.hpp"

#include <array>
#include <tuple>

#include <gtest/gtest.h>

namespace walcat::sink {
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
  const auto members = [](const Envelope& envelope) {
    const auto& [schema, table, topic, key, ordered_by_key, broadcast, tombstone, headers, lsn,
                 large_row] = envelope;
    std::string listed;
    for (const auto& [name, value] : headers) listed.append(name).append("=").append(value) += ';';
    return std::tuple{schema,    table,     topic,  key, ordered_by_key,
                      broadcast, tombstone, listed, lsn, large_row};
  };
  const std::array headers{Header{"op", "tombstone"}, Header{"lsn", ""}};
  for (const auto flag : {&Envelope::ordered_by_key, &Envelope::broadcast, &Envelope::tombstone}) {
    Envelope given{.schema = "s",
                   .table = "t",
                   .topic = "o",
                   .key = "k",
                   .headers = headers,
                   .lsn = Lsn{7},
                   .large_row = "r"};
    given.*flag = true;
    Spool spool{"the test"};
    spool.push({.envelope = &given});
    const Envelope* const kept = spool.pop().value_or(Record{}).envelope;
    ASSERT_NE(kept, nullptr);
    EXPECT_EQ(members(*kept), members(given));
  }
}

}  // namespace
}  // namespace walcat::sink
