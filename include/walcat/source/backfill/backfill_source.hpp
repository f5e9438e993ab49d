#pragma once

#include <optional>
#include <string>

#include "walcat/source/backfill/stream_observer.hpp"
#include "walcat/source/source.hpp"

namespace walcat::source::backfill {

/// Runs the backfill beside one connection's stream. It writes its lines between the stream's
/// transactions, and stores its progress with the mark that follows those lines.
class BackfillSource final : public Source {
 public:
  /// The source observes the selector until destroyed. `parameters` are for ordinary connections.
  BackfillSource(Context context, change::Selector& selector, const pg::Parameters& parameters);
  BackfillSource(const BackfillSource&) = delete;
  BackfillSource& operator=(const BackfillSource&) = delete;
  ~BackfillSource() override;

  Start open() override { return {}; }
  std::optional<Event> next() override;
  void accept() override;
  Watch watch() const override;
  std::string_view restart_reason() const override;

  /// Whether the states record progress for unmarked lines, which the next start will retract.
  bool was_cut_short() const { return step_ == Step::write || step_ == Step::mark; }
  bool has_reviewed() const { return reviewer_.reviews_applied() > 0; }
  /// Throws if the backfill has ended without copying every table.
  void require_success() const;

 private:
  enum class Step : std::uint8_t { wait, write, mark, sync };

  std::optional<Event> next_line();
  void poll();
  /// Runs a poll, and reports its failure.
  void poll_quietly(const std::function<void()>& poll);
  bool has_output() const;
  bool is_over();
  void begin_writing();

  Context context_;
  change::Selector& selector_;
  Notifier finished_;
  Reading reading_;
  LineWriter writer_{context_, selector_};
  Reviewer reviewer_{context_, reading_, writer_};
  ChunkCopier chunks_{context_, reading_};
  WholeCopier whole_;
  StreamObserver observer_{context_, reviewer_, chunks_, whole_};
  Step step_ = Step::wait;
  std::uint64_t lines_ = 0;
  bool syncs_ = false;
  /// The output has made everything durable since the backfill last had work.
  bool has_heard_output_ = false;
  std::string last_warning_;
  Instant failed_at_;
  int failures_ = 0;
  std::optional<Error> failure_;
};

}  // namespace walcat::source::backfill
