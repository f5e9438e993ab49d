#pragma once

#include <map>
#include <optional>
#include <vector>

#include "walcat/catalog/visibility.hpp"
#include "walcat/value/type.hpp"

namespace walcat::source::backfill {

/// The transactions that may be in the output although queries do not see them yet. A commit is
/// streamed once it is flushed, and becomes visible only after any synchronous standby has it.
class UnseenCommits {
 public:
  void add(change::Oid table, catalog::Xid xid) {
    if (!visibility_ || !visibility_->has_finished(xid)) commits_.emplace_back(table, xid);
  }

  /// Whether it has those too that were streamed before it began to count.
  bool is_complete() const { return is_complete_; }
  void complete(const std::vector<std::pair<change::Oid, catalog::Xid>>& writers) {
    commits_.insert(commits_.end(), writers.begin(), writers.end());
    is_complete_ = true;
  }

  void forget_visible(const catalog::Visibility& visibility) {
    visibility_ = visibility;
    std::erase_if(commits_,
                  [&](const auto& commit) { return visibility.has_finished(commit.second); });
  }

  std::map<change::Oid, std::vector<catalog::Xid>> by_table() const {
    std::map<change::Oid, std::vector<catalog::Xid>> tables;
    for (const auto& [table, xid] : commits_) tables[table].push_back(xid);
    return tables;
  }

 private:
  bool is_complete_ = false;
  std::optional<catalog::Visibility> visibility_;
  std::vector<std::pair<change::Oid, catalog::Xid>> commits_;
};

}  // namespace walcat::source::backfill
