#pragma once

#include <optional>
#include <string>
#include <utility>

#include "walcat/base/record.hpp"
#include "walcat/sink/sink.hpp"
#include "walcat/sink/spool.hpp"
#include "walcat/stream/positions.hpp"

namespace walcat::stream {

/// The way into the sink. It joins the pieces of a line up to 512 kB, so that only longer ones
/// can ever be cut short, and keeps what a format holds back.
class Outlet final : public RecordWriter {
 public:
  Outlet(sink::Sink& sink, Positions& positions) : sink_(sink), positions_(positions) {}

  void write(const Record& record) override;
  void hold() override { spool_.emplace(); }
  void release(const Record& first) override;

  /// Whether released records still wait for room in the sink. Nothing may be written meanwhile.
  bool backed_up() const { return releasing_; }
  void catch_up();

  /// Forgets all that has not gone to the sink. True if that leaves a line unfinished there.
  bool discard();
  /// Whether the sink has been given anything since the last call.
  bool take_news() { return std::exchange(news_, false); }
  bool has_news() const { return news_; }
  /// How many records it has been given.
  std::uint64_t records() const { return records_; }
  /// How many bytes the sink has been given since the last call, with their newlines.
  std::uint64_t take_bytes() { return std::exchange(bytes_, 0); }

 private:
  void join(const Record& record);

  sink::Sink& sink_;
  Positions& positions_;
  std::optional<sink::Spool> spool_;
  bool releasing_ = false;
  std::string line_;
  bool mid_line_ = false;
  bool news_ = false;
  std::uint64_t records_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace walcat::stream
