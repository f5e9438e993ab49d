#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "walcat/base/record.hpp"
#include "walcat/engine/positions.hpp"
#include "walcat/engine/sink_driver.hpp"
#include "walcat/engine/spool.hpp"

namespace walcat::engine {

/// Takes the sources' records on their way to the sink. It joins the pieces of a line up to 512 kB,
/// so that only longer lines can be cut short, and keeps the records that a format holds back.
class RecordAssembler final : public RecordWriter {
 public:
  RecordAssembler(SinkDriver& sink, Positions& positions) : sink_(sink), positions_(positions) {}

  void write(const Record& record) override;
  void write_pieces(const Pieces& pieces) override;
  void hold(std::string_view cause) override { spool_.emplace(cause); }
  void release(const Record& first) override;

  /// Whether pieces or released records still wait for room in the sink. No event may be accepted
  /// meanwhile.
  bool is_releasing() const { return releasing_ || pieces_; }
  /// Passes on as many of those records as fit.
  void catch_up();
  /// Passes on all pieces, whether they fit or not.
  void finish_pieces();

  /// Forgets all that has not gone to the sink. True if that leaves a line unfinished there.
  bool discard();
  /// Whether the sink has been given a record since `take_unmarked` was last called.
  bool has_unmarked() const { return unmarked_; }
  bool take_unmarked() { return std::exchange(unmarked_, false); }
  /// How often `write` has been called.
  std::uint64_t records() const { return records_; }

 private:
  void pass_on_piece();
  void join(const Record& record);

  SinkDriver& sink_;
  Positions& positions_;
  std::optional<Spool> spool_;
  bool releasing_ = false;
  Pieces pieces_;
  std::string line_;
  bool mid_line_ = false;
  bool unmarked_ = false;
  std::uint64_t records_ = 0;
};

}  // namespace walcat::engine
