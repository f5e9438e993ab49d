#pragma once

#include <optional>
#include <string>

#include "walcat/sink/sink.hpp"
#include "walcat/sink/spool.hpp"

namespace walcat::sink {

/// Takes the sources' records on their way to the sink. It joins the pieces of a line up to 512 kB,
/// so that only longer lines can be cut short, and keeps the records that a format holds back.
class RecordAssembler final : public RecordWriter, public Intake {
 public:
  explicit RecordAssembler(RecordSink& sink) : sink_(sink) {}

  void write(const Record& record) override;
  void write_pieces(const Pieces& pieces) override;
  void hold(std::string_view cause) override { spool_.emplace(cause); }
  void release(const Record& first) override;

  const Totals& totals() const override { return totals_; }
  bool is_releasing() const override { return releasing_ || pieces_; }
  void catch_up() override;
  void finish_pieces() override;
  bool discard() override;

 private:
  void pass_on_piece();
  void join(const Record& record);
  void pass_on(const Record& record);

  RecordSink& sink_;
  std::optional<Spool> spool_;
  bool releasing_ = false;
  Pieces pieces_;
  std::string line_;
  bool mid_line_ = false;
  Totals totals_;
};

}  // namespace walcat::sink
