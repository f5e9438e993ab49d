#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

#include "walcat/change/change.hpp"
#include "walcat/sink/sink.hpp"
#include "walcat/target/batch.hpp"

namespace walcat::target {

/// The tables that have to be copied again, each with the reason.
using StaleTables = std::map<Name, std::string>;

/// Collects the next batch on the main thread, while the target works on the one before.
class Batcher final : public sink::Intake {
 public:
  /// With `takes_bytes`, the target has the source's encoding. Otherwise it takes UTF-8.
  explicit Batcher(bool takes_bytes) : takes_bytes_(takes_bytes) {}

  bool takes_bytes() const { return takes_bytes_; }

  /// Starts a row of the next edit. Returns the value for Edit::before or Edit::after.
  std::uint32_t begin_row() const { return static_cast<std::uint32_t>(batch_.values.size()); }
  /// Null stands for NULL.
  void add_value(const change::Cell* cell);
  void add(const std::shared_ptr<const Definition>& table, Edit edit);
  void add(Step step);
  void add(Boundary boundary);

  const Batch& batch() const { return batch_; }
  /// About how much memory the batch takes.
  std::size_t size() const {
    return batch_.bytes.size() + (batch_.values.size() * sizeof(Value)) + overhead_;
  }
  /// The batch after it is unfinished if this one is.
  Batch take();

  /// Whether a table's copy has ended since the last call.
  bool take_end_of_copy() { return std::exchange(has_ended_copy_, false); }

  /// Passes on what the target has found, except for the tables whose new copy has begun since.
  void note_stale(StaleTables tables);
  StaleTables take_stale() { return std::exchange(stale_, {}); }

  const Totals& totals() const override { return totals_; }
  bool is_releasing() const override { return false; }
  void catch_up() override {}
  void finish_pieces() override {}
  bool discard() override { return false; }

 private:
  std::uint32_t count_item();

  bool takes_bytes_;
  Batch batch_;
  std::size_t overhead_ = 0;
  /// For each table, the index of the step that takes its further edits.
  std::unordered_map<Oid, std::size_t> open_steps_;
  bool has_ended_copy_ = false;
  StaleTables stale_;
  Totals totals_;
};

}  // namespace walcat::target
