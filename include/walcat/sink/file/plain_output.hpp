#pragma once

#include <string>

#include "walcat/sink/file/output.hpp"

namespace walcat::sink {

/// Appends to a file, a terminal or a device, and keeps no record of it.
class PlainOutput final : public Output {
 public:
  PlainOutput(FileSystem& files, std::string path, bool syncs)
      : Output(files, std::move(path)), syncs_(syncs) {}

  void open(const ResumePoint& point, const SourceStates& changes,
            const LineShapes& shapes) override;
  void mark(const Mark& /*mark*/, const SourceStates& /*changes*/) override { unmarked_ = 0; }
  void retract() override;
  void sync() override;

  std::size_t write(std::string_view bytes) override;
  bool unwrite(std::uint64_t size) override;
  bool needs_syncs() const override { return syncs_ && regular_; }

  std::uint64_t size() const override { return file_->status().size; }
  void open_successor() override;

 private:
  /// Makes sure that nothing is written to a file that has been deleted.
  void check_name();

  bool syncs_;

  bool regular_ = false;
  bool named_ = false;
  bool written_under_other_name_ = false;
  std::uint64_t size_at_mark_ = 0;
  std::uint64_t unmarked_ = 0;
};

}  // namespace walcat::sink
