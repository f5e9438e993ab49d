#include "walcat/report/meter.hpp"

#include <gtest/gtest.h>

#include "walcat/report/progress.hpp"

namespace walcat::report {
namespace {

using namespace std::chrono_literals;

constexpr Instant start{};

Lag lag_of(const Meter& meter, Instant now) { return meter.read(now).lag.value_or(Lag{1, -1s}); }

TEST(Meter, LagIsAsOldAsTheFirstObservationThatIsNotDelivered) {
  Meter meter;
  meter.begin_stream(Lsn{100}, {}, start);
  EXPECT_FALSE(meter.read(start).lag);
  for (const unsigned second : {1U, 2U, 3U})
    meter.note_wal_end(Lsn{100 + (second * 100)}, start + (second * 1s));
  EXPECT_EQ(lag_of(meter, start + 10s).time, 9s);
  meter.note_flow({.received = Lsn{400}, .delivered = Lsn{250}});
  EXPECT_EQ(lag_of(meter, start + 10s).time, 8s);
  EXPECT_EQ(lag_of(meter, start + 10s).bytes, 150U);
  meter.note_flow({.delivered = Lsn{500}});
  EXPECT_EQ(lag_of(meter, start + 11s).time, 0s);
  EXPECT_EQ(lag_of(meter, start + 11s).bytes, 0U);
  meter.note_wal_end({}, start + 12s);
  EXPECT_FALSE(meter.read(start + 12s).lag);
}

TEST(Meter, ALongOutageNeverUnderstatesTheLag) {
  Meter meter;
  meter.begin_stream(Lsn{1}, {}, start);
  for (unsigned second = 2; second <= 20'000; ++second)
    meter.note_wal_end(Lsn{second}, start + (second * 1s));
  EXPECT_EQ(lag_of(meter, start + 20'000s).time, 19'998s);
  meter.note_flow({.delivered = Lsn{15'001}});
  EXPECT_GE(lag_of(meter, start + 20'000s).time, 4998s);
  EXPECT_LE(lag_of(meter, start + 20'000s).time, 5050s);
}

TEST(Meter, TimeBlockedGrowsWhileNothingIsHeard) {
  Meter meter;
  meter.note_sink(/*blocked=*/true, /*syncing=*/true, start);
  meter.note_sink(/*blocked=*/true, /*syncing=*/false, start + 2s);
  const StreamStats stats = meter.read(start + 5s);
  EXPECT_EQ(stats.blocked_time, 5s);
  EXPECT_EQ(stats.sync_time, 2s);
  EXPECT_EQ(stats.syncs, 1U);
}

TEST(ProgressLine, DropsItsLessTellingPartsToFit) {
  Meter meter;
  ProgressLine line{5s};
  meter.begin_stream(Lsn{1000}, Lsn{5000}, start);
  meter.note_wal_end(Lsn{5072}, start);
  line.add(meter.read(start), start);
  meter.note_flow(
      {.changes = 2'400'000, .bytes = 100 << 20U, .received = Lsn{2000}, .delivered = Lsn{2000}});
  line.add(meter.read(start + 2s), start + 2s);
  EXPECT_EQ(line.fitted(99),
            "[###         ]  25%  6s left  2.4M rows  1.2M rows/s  50 MB/s  lag 3.0 kB  (2s)");
  EXPECT_EQ(line.fitted(39), "25%  6s left  1.2M rows/s  lag 3.0 kB");
  for (std::size_t columns = 0; columns < 100; ++columns)
    EXPECT_LE(line.fitted(columns).size(), columns);
  EXPECT_EQ(line.summary(), "2400000 rows, 100 MB in 2s");
}

TEST(ProgressLine, ShowsTheJobs) {
  Meter meter;
  ProgressLine line{5s};
  meter.set(&StreamStats::jobs, 2);
  line.add(meter.read(start), start);
  EXPECT_EQ(line.plain(), "2 jobs  0 rows  0 rows/s  0 B/s");
}

}  // namespace
}  // namespace walcat::report
