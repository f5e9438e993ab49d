#include "walcat/verify/sorter.hpp"

#include <algorithm>
#include <random>

#include <gtest/gtest.h>

namespace walcat::verify {
namespace {

TEST(Sorter, GivesAllRecordsInOrderWhateverItsMemory) {
  for (const std::size_t memory : {1U, 300U, 50'000U, 10'000'000U}) {
    std::mt19937 random{static_cast<unsigned>(memory)};
    std::vector<std::string> records(1000);
    Sorter sorter{memory};
    for (std::string& record : records) {
      record.resize(random() % 100 == 0 ? 40'000 : random() % 6);
      std::ranges::generate(record, [&] { return static_cast<char>(random() % 3 * 100); });
      sorter.add(record);
    }
    std::vector<std::string> sorted;
    sorter.drain([&](std::string_view record) { sorted.emplace_back(record); });
    std::ranges::sort(records);
    EXPECT_TRUE(sorted == records) << memory;
  }
}

}  // namespace
}  // namespace walcat::verify
