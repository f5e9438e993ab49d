#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "walcat/catalog/relation.hpp"
#include "walcat/catalog/visibility.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/value/type.hpp"

namespace walcat::source::backfill {

/// Transactions that have to be over before a table is read.
struct Awaited {
  std::vector<catalog::Xid> xids;
  /// Unless this is 0, all transactions before this xid have to be over too.
  catalog::Xid horizon = 0;

  bool empty() const { return xids.empty() && horizon == 0; }
  void add(const Awaited& more) {
    xids.insert(xids.end(), more.xids.begin(), more.xids.end());
    if (more.horizon != 0) horizon = more.horizon;
  }
  /// Returns an awaited xid that the snapshot does not show as finished; 0 if there is none.
  catalog::Xid unfinished(const catalog::Visibility& visibility) const {
    if (horizon != 0 && catalog::precedes(visibility.xmin, horizon)) return visibility.xmin;
    const auto found =
        std::ranges::find_if(xids, [&](catalog::Xid xid) { return !visibility.has_finished(xid); });
    return found != xids.end() ? *found : 0;
  }

  /// Waits briefly until new snapshots show all the transactions as finished. Returns why a read
  /// has to wait longer, or an empty string.
  std::string wait(pg::Connection& connection) const;
};

/// The transactions that may be in the output although queries do not see them yet. A commit is
/// streamed once it is flushed, but becomes visible only after any synchronous standby has it.
class UnseenCommits {
 public:
  void add(catalog::Oid table, catalog::Xid xid) {
    if (!visibility_ || !visibility_->has_finished(xid)) commits_.emplace_back(table, xid);
  }

  /// Whether the list also covers the commits streamed before this object was created.
  bool is_complete() const { return is_complete_; }
  void complete(const std::vector<std::pair<catalog::Oid, catalog::Xid>>& writers) {
    commits_.insert(commits_.end(), writers.begin(), writers.end());
    is_complete_ = true;
  }

  void forget_visible(const catalog::Visibility& visibility) {
    visibility_ = visibility;
    std::erase_if(commits_,
                  [&](const auto& commit) { return visibility.has_finished(commit.second); });
  }

  std::map<catalog::Oid, std::vector<catalog::Xid>> by_table() const {
    std::map<catalog::Oid, std::vector<catalog::Xid>> tables;
    for (const auto& [table, xid] : commits_) tables[table].push_back(xid);
    return tables;
  }

 private:
  bool is_complete_ = false;
  std::optional<catalog::Visibility> visibility_;
  std::vector<std::pair<catalog::Oid, catalog::Xid>> commits_;
};

}  // namespace walcat::source::backfill
