#include "walcat/change/ddl_watch.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

namespace walcat::change {
namespace {

/// Whether a read after `since` has shown that the table or an ancestor got another name or parent
/// before the transaction.
bool has_moved_before(const TableHistory& table, Xid xid, Lsn since, const SchemaCache& schema) {
  std::set<Oid> seen;
  for (const TableHistory* up = &table; up != nullptr && seen.insert(up->oid).second;
       up = schema.find(up->latest().parent)) {
    const TableHistory::Version& last = up->versions.back();
    if (up->versions.size() < 2 || last.seen_at <= since || !precedes(last.made_by, xid)) continue;
    const Definition& before = up->versions[up->versions.size() - 2].definition;
    if (before.parent != last.definition.parent ||
        (up != &table && before.name != last.definition.name))
      return true;
  }
  return false;
}

}  // namespace

void DdlWatch::require(Annotation::Recency recency, const Moment& moment) {
  using enum Annotation::Recency;
  SchemaCache& schema = context_.schema;
  if (recency == any) return;
  if (std::exchange(has_unread_ddl_, false)) schema.expire();
  if (recency == covering) {
    schema.require(moment);
  } else if (recency == frequent) {
    schema.require_frequent(moment);
  } else {
    schema.require_recent(moment);
  }
}

void DdlWatch::note_handled(const Annotation::Basis& basis, const Moment& moment) {
  if (context_.schema.covers(moment)) return;
  unchecked_[basis.table] = moment.xid;
  if (basis.has_composites) unchecked_values_ = moment.xid;
  unchecked_since_ = context_.schema.position();
}

void DdlWatch::commit(const Moment& moment, bool is_empty) {
  SchemaCache& schema = context_.schema;
  if (!unchecked_.empty()) {
    schema.require_recent(moment);
    unchecked_commits_.push_back(moment.xid);
  }
  if (!is_empty && !schema.has_ddl_of(moment.xid) && !schema.misses_ddl_of(moment.xid)) return;
  ++signs_;
  has_unread_ddl_ = has_unread_ddl_ || !schema.covers(moment);
}

void DdlWatch::check_unchecked() {
  const SchemaCache& schema = context_.schema;
  if (!schema.position()) return;
  const auto has_ddl = [&](Xid xid) { return schema.has_ddl_of(xid); };
  if (std::ranges::any_of(std::exchange(unchecked_commits_, {}), has_ddl)) ++signs_;
  const Xid last_values = std::exchange(unchecked_values_, 0);
  for (const auto& [type, altered_by] : schema.altered_types()) {
    if (last_values == 0 || precedes(last_values, altered_by)) continue;
    context_.warnings.warn(
        fmt::format("type {} was altered without a sign in the stream; its last values may have "
                    "been written with its earlier fields",
                    printable(context_.encoding.to_utf8(type))));
  }
  for (const auto& [oid, xid] : std::exchange(unchecked_, {})) {
    const TableHistory* const table = schema.find(oid);
    if (table == nullptr || !placer_.is_named(*table) ||
        !has_moved_before(*table, xid, unchecked_since_, schema))
      continue;
    context_.warnings.warn(
        fmt::format("table {} was detached, or its parent renamed, without a sign in the stream; "
                    "its last changes may have been filtered as before",
                    quoted(table->latest().name, context_.encoding)));
  }
}

}  // namespace walcat::change
