#include <algorithm>
#include <csignal>
#include <random>

#include <gtest/gtest.h>

#include "support/files.hpp"
#include "walcat/sink/command/destination.hpp"

namespace walcat::sink::command {
namespace {

/// Plays an engine that writes while there is room, and a command that takes batches now and then.
class QueueModel {
 public:
  QueueModel(BatchSize limit, unsigned seed) : limit_(limit), random_(seed) {}

  void add_transaction() {
    const std::size_t lines = random_() % 4 == 0 ? random_() % 20 : random_() % 3;
    std::string text;
    for (std::size_t line = 0; line < lines; ++line) {
      for (bool unfinished = true; unfinished;) {
        while (fill_a_batch(queue_, limit_)) ASSERT_TRUE(take());
        const std::string piece(random_() % 30, 'x');
        unfinished = random_() % 4 == 0;
        queue_.append({.bytes = piece, .unfinished = unfinished}, /*splits=*/false);
        text += piece + (unfinished ? "" : "\n");
        if (random_() % 10 == 0) take();
      }
    }
    const bool fits = lines <= limit_.lines && text.size() <= limit_.bytes;
    transactions_.push_back({written_.size(), written_.size() + text.size(), fits});
    written_ += text;
    queue_.mark({.number = transactions_.size()});
  }

  void finish() {
    while (take()) {
    }
    EXPECT_EQ(test::difference(taken_, written_), "");
    EXPECT_EQ(reached_, transactions_.size());
    for (const auto& [begin, end, fits] : transactions_) {
      const auto cut = std::ranges::upper_bound(cuts_, begin);
      EXPECT_TRUE(!fits || cut == cuts_.end() || *cut >= end) << "split at " << *cut;
    }
  }

 private:
  struct Span {
    std::size_t begin = 0;
    std::size_t end = 0;
    bool fits = false;
  };

  bool take() {
    const std::string_view bytes = queue_.rest().substr(0, next_batch(queue_, limit_));
    const std::size_t lines = test::count(bytes, "\n");
    EXPECT_TRUE(lines <= limit_.lines && (bytes.size() <= limit_.bytes || lines == 1));
    EXPECT_TRUE(lines == 0 || bytes.ends_with('\n'));
    cuts_.push_back((taken_ += bytes).size());
    queue_.consume(bytes.size());
    queue_.compact();
    if (const auto mark = queue_.take_marks(queue_.offset())) {
      reached_ = mark->number;
      EXPECT_LE(transactions_.at(reached_ - 1).end, taken_.size());
    }
    return lines > 0;
  }

  BatchSize limit_;
  Lines queue_;
  std::mt19937 random_;
  std::vector<Span> transactions_;
  std::vector<std::size_t> cuts_;
  std::string written_;
  std::string taken_;
  std::uint64_t reached_ = 0;
};

TEST(BatchCutting, KeepsToTheLimitsAndSplitsOnlyATransactionThatExceedsThem) {
  unsigned seed = 0;
  for (const BatchSize limit : {BatchSize{.lines = 1}, BatchSize{.lines = 5}, BatchSize{.bytes = 1},
                                BatchSize{.bytes = 100}, BatchSize{6, 120}}) {
    QueueModel model{limit, ++seed};
    for (int left = 2000; left > 0 && !HasFailure(); --left) model.add_transaction();
    model.finish();
  }
}

}  // namespace
}  // namespace walcat::sink::command
