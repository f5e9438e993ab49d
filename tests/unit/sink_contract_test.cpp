#include "support/sink_contract.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "support/batches.hpp"
#include "walcat/sink/command/destination.hpp"
#include "walcat/sink/file/destination.hpp"
#include "walcat/sink/pipe/destination.hpp"

namespace walcat::test {
namespace {

SinkUnderTest file_under_test(bool exactly_once) {
  const auto folder = std::make_shared<TempDir>();
  const sink::FileSettings settings{
      .path = *folder / "out", .exactly_once = exactly_once, .slot = "s"};
  return {
      .destination = [settings](Waiter& /*waiter*/) { return sink::file_destination(settings); },
      .delivered = [folder] { return read_file(*folder / "out"); }};
}

SinkUnderTest pipe_under_test() {
  struct Reader {
    TempDir folder;
    std::string path = folder / "out";
    Descriptor pipe;
    std::string text;
  };
  const auto reader = std::make_shared<Reader>();
  ::mkfifo(reader->path.c_str(), 0600);
  reader->pipe = Descriptor{::open(reader->path.c_str(), O_RDONLY | O_NONBLOCK)};
  return {
      .destination = [reader](Waiter& /*waiter*/) { return sink::pipe_destination(reader->path); },
      .delivered = [reader] { return reader->text; },
      .read = [reader] { reader->text += read_from(reader->pipe.get(), std::string::npos, 0s); }};
}

SinkUnderTest command_under_test() {
  const auto batches = std::make_shared<Batches>();
  const auto settings = std::make_shared<sink::command::Settings>(
      sink::command::Settings{.command = batches->command()});
  return {.destination =
              [settings](Waiter& /*waiter*/) { return sink::command::destination(*settings, "s"); },
          .delivered = [batches] { return batches->joined(); }};
}

TEST(PipeSink, AtAnEndPositionGivesItsReaderTimeToExit) {
  Waiter waiter{std::stop_token{}};
  const SinkUnderTest subject = pipe_under_test();
  const auto destination = subject.destination(waiter);
  const auto sink = destination.open();
  sink->open({}, {});
  sink->write({"unread"});
  sink->mark({1, Lsn{4}}, {});
  sink->sync(sink::Finish::end_position);
  EXPECT_TRUE(sink->poll({}).has_own_limit);
  sink->idle();
  EXPECT_FALSE(sink->poll({}).has_own_limit);
  sink->sync(sink::Finish::end_position);
  const Instant read = Clock::now();
  subject.read();
  await([&] { return sink->poll({}).durable.number == 1; });
  EXPECT_GE(Clock::now() - read, 50ms);
  EXPECT_FALSE(sink->poll({}).syncing);
}

INSTANTIATE_TEST_SUITE_P(
    , SinkContract,
    ::testing::Values(SinkKind{"Command", command_under_test},
                      SinkKind{"CommandWithStateFile", command_under_test, true},
                      SinkKind{"Pipe", pipe_under_test},
                      SinkKind{"PipeWithStateFile", pipe_under_test, true},
                      SinkKind{"FileWithStateFile", [] { return file_under_test(false); }, true},
                      SinkKind{"File", [] { return file_under_test(false); }},
                      SinkKind{"CheckpointedFile", [] { return file_under_test(true); }}),
    name_of_sink);

}  // namespace
}  // namespace walcat::test
