#pragma once

#include <filesystem>
#include <set>

#include <fmt/core.h>

#include "support/process.hpp"

namespace walcat::test {

/// Keeps each batch of --exec in a file that is named by its id.
class Batches {
 public:
  /// A command that is killed leaves a whole batch or none.
  std::string command() const {
    return fmt::format("cat >{0}/$$ && mv {0}/$$ {1}/$WALCAT_BATCH_ID", scratch_.path(),
                       folder_.path());
  }
  /// The same, but it fails at first for every tenth batch.
  std::string unreliable_command() const {
    return "case $WALCAT_BATCH_ID.$WALCAT_ATTEMPT in *3.1) exit 7;; esac; " + command();
  }

  /// In the order of their ids.
  Words all() const {
    const std::set<std::filesystem::path> paths{std::filesystem::directory_iterator{folder_.path()},
                                                {}};
    Words batches;
    for (const auto& path : paths) batches.push_back(read_file(path));
    return batches;
  }
  std::string joined() const {
    std::string text;
    for (const std::string& batch : all()) text += batch;
    return text;
  }
  std::vector<std::size_t> line_counts() const {
    std::vector<std::size_t> counts;
    for (const std::string& batch : all()) counts.push_back(count(batch, "\n"));
    return counts;
  }

 private:
  TempDir folder_;
  TempDir scratch_;
};

}  // namespace walcat::test
