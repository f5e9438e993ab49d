// What the receive loop relies on, over every kind of sink.
#include <fcntl.h>
#include <sys/stat.h>

#include <gtest/gtest.h>

#include "support/process.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::test {
namespace {

class SinkContract : public ::testing::TestWithParam<std::string> {
 protected:
  SinkContract() {
    if (GetParam() == "Pipe") {
      ::mkfifo(path.c_str(), 0600);
      reader = Descriptor{::open(path.c_str(), O_RDONLY | O_NONBLOCK)};
    }
    sink = sink::make_sink("s", {.file = path, .exactly_once = GetParam() == "ExactlyOnce"});
    sink->open({});
  }

  /// Syncs, playing the reader if there is one.
  sink::State settle() {
    sink->sync();
    await([&] {
      if (reader) piped += read_from(reader.get(), std::string::npos, 0s);
      return !sink->poll().syncing;
    });
    return sink->poll();
  }

  std::string delivered() const { return reader ? piped : read_file(path); }

  TempDir folder;
  std::string path = folder / "out";
  Descriptor reader;
  std::string piped;
  std::unique_ptr<sink::Sink> sink;
};

TEST_P(SinkContract, AMarkIsAcceptedAtOnceButDurableOnlyWhenSafe) {
  sink->write({"a"});
  sink->mark(Lsn{1});
  sink->write({"b"});
  await([&] { return sink->poll().accepted == Lsn{1}; });
  EXPECT_EQ(sink->poll().durable, Lsn{});
  EXPECT_EQ(settle().durable, Lsn{1});
  EXPECT_EQ(delivered(), "a\nb\n");
}

TEST_P(SinkContract, AMarkWithoutRecordsBecomesDurableAndMayGoBack) {
  for (const Lsn position : {Lsn{7}, Lsn{9}, Lsn{3}}) {
    sink->mark(position);
    EXPECT_EQ(settle().durable, position);
  }
}

TEST_P(SinkContract, RetractKeepsAllBeforeTheLastMark) {
  sink->write({"kept"});
  sink->mark(Lsn{1});
  sink->write({"taken back"});
  sink->retract();
  sink->write({"ne", "xt"});
  sink->mark(Lsn{2});
  EXPECT_EQ(settle().durable, Lsn{2});
  EXPECT_EQ(delivered(), "kept\nnext\n");
}

TEST_P(SinkContract, FillsUpAndDeliversRecordsOfAnySizeInOrder) {
  std::string all;
  for (std::size_t size = 0; size < 3'000'000; size = (size * 3) + 1) {
    const std::string record(size, static_cast<char>('a' + (size % 26)));
    std::size_t buffered = 0;
    for (int copies = 0; copies < 2000 && !sink->full(); ++copies, buffered += size) {
      ASSERT_LT(buffered, 2'000'000U);
      sink->write({record});
      all.append(record).push_back('\n');
    }
    settle();
    ASSERT_FALSE(sink->full());
  }
  EXPECT_EQ(difference(delivered(), all), "");
}

INSTANTIATE_TEST_SUITE_P(, SinkContract, ::testing::Values("Pipe", "File", "ExactlyOnce"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace walcat::test
