#include "support/sink_contract.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "support/batches.hpp"
#include "walcat/sink/command/destination.hpp"
#include "walcat/sink/file/destination.hpp"
#include "walcat/sink/pipe/destination.hpp"
#include "walcat/sink/state_file/destination.hpp"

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

SinkUnderTest with_state_file(SinkUnderTest inner) {
  inner.destination = [folder = std::make_shared<TempDir>(),
                       destination = inner.destination](Waiter& waiter) {
    return sink::with_state_file(destination(waiter), *folder / "state", "s");
  };
  return inner;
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
  const sink::command::Settings settings{.command = batches->command()};
  return {.destination =
              [settings](Waiter& /*waiter*/) { return sink::command::destination("s", settings); },
          .delivered = [batches] { return batches->joined(); }};
}

TEST(PipeSink, AtAnEndPositionGivesItsReaderTimeToExit) {
  Waiter waiter{std::stop_token{}};
  const SinkUnderTest subject = pipe_under_test();
  const auto destination = subject.destination(waiter);
  const auto sink = destination->open();
  sink->open({});
  sink->write({"unread"});
  sink->mark(Lsn{4});
  sink->finish(sink::Finish::end_position);
  EXPECT_TRUE(sink->poll().has_own_limit);
  sink->idle();
  EXPECT_FALSE(sink->poll().has_own_limit);
  sink->finish(sink::Finish::end_position);
  const Instant read = Clock::now();
  subject.read();
  await([&] { return sink->poll().durable == Lsn{4}; });
  EXPECT_GE(Clock::now() - read, 50ms);
  EXPECT_FALSE(sink->poll().syncing);
}

TEST(StateFile, IsNeverWrittenLargerThanItCanBeRead) {
  Waiter waiter{std::stop_token{}};
  const SinkUnderTest subject = with_state_file(file_under_test(false));
  const auto destination = subject.destination(waiter);
  auto sink = destination->open();
  sink->open({.point = {.at = {.position = Lsn{4}}}});
  sink->sync();
  await([&] { return sink->poll().durable == Lsn{4}; });
  // JSON takes six bytes for each of these.
  sink->update_states({{"large", std::string((largest_resume_file / 6) + 1, '\1')}});
  sink->mark(Lsn{8});
  sink->sync();
  await([&] { return sink->poll().failure.has_value(); });
  const sink::State state = sink->poll();
  EXPECT_THAT(state.failure.value_or(Error{ErrorKind::refused, ""}).what(),
              ::testing::EndsWith("would be larger than 256 MB"));
  EXPECT_EQ(state.durable, Lsn{4});
  sink.reset();
  EXPECT_EQ(destination->open()->stored_point().value_or(ResumePoint{}).position(), Lsn{4});
}

INSTANTIATE_TEST_SUITE_P(
    , SinkContract,
    ::testing::Values(
        SinkKind{"Command", command_under_test},
        SinkKind{"CommandWithStateFile", [] { return with_state_file(command_under_test()); }},
        SinkKind{"Pipe", pipe_under_test},
        SinkKind{"PipeWithStateFile", [] { return with_state_file(pipe_under_test()); }},
        SinkKind{"FileWithStateFile", [] { return with_state_file(file_under_test(false)); }},
        SinkKind{"File", [] { return file_under_test(false); }},
        SinkKind{"CheckpointedFile", [] { return file_under_test(true); }}),
    name_of_sink);

}  // namespace
}  // namespace walcat::test
