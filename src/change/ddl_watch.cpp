#include "walcat/change/ddl_watch.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "walcat/base/error.hpp"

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

Xid DdlWatch::without_signs_since(Xid xid) const {
  if (!context_.schema.position()) return xid;
  // DDL from before the first read may also be from before the stream.
  Xid last = context_.schema.first_xmin() - 1;
  if (last_sign_ != 0 && precedes(last, last_sign_)) last = last_sign_;
  return precedes(last, xid) ? last : xid;
}

void DdlWatch::note_taken_for_earlier(const TableHistory& table, const Moment& moment) {
  const auto add = [&](Xid ddl, Lsn seen_at) {
    if (ddl != 0 && moment.lsn < seen_at && !moment.may_precede(ddl, seen_at))
      taken_for_earlier_.emplace(ddl, table.latest().name);
  };
  for (const auto& [definition, seen_at, made_by, absent_until] : table.versions) {
    for (const Xid ddl : {definition.named_by, definition.placed_by, definition.keyed_by})
      add(ddl, seen_at);
  }
}

void DdlWatch::note_sign(Xid xid) {
  ++signs_;
  if (last_sign_ == 0 || precedes(last_sign_, xid)) last_sign_ = xid;
}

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
  if (const auto late = taken_for_earlier_.extract(moment.xid)) {
    const std::string message = fmt::format(
        "table {} was altered by a transaction that began before some of its changes and ended "
        "after them; "
        "those may have been filtered or keyed as if it had come first",
        quoted(late.mapped()));
    if (context_.warnings.is_strict())
      throw Error{ErrorKind::refused, message,
                  "Check that table's last changes, and run once without --strict."};
    context_.warnings.warn(message);
  }
  if (schema.position() && !schema.covers(moment)) taken_for_earlier_.clear();
  if (!is_empty && !schema.has_ddl_of(moment.xid) && !schema.misses_ddl_of(moment.xid)) return;
  note_sign(moment.xid);
  has_unread_ddl_ = has_unread_ddl_ || !schema.covers(moment);
}

void DdlWatch::check_unchecked() {
  const SchemaCache& schema = context_.schema;
  if (!schema.position()) return;
  for (const Xid xid : std::exchange(unchecked_commits_, {})) {
    if (schema.has_ddl_of(xid)) note_sign(xid);
  }
  const Xid last_values = std::exchange(unchecked_values_, 0);
  for (const auto& [type, altered_by] : schema.altered_types()) {
    if (last_values == 0 || precedes(last_values, altered_by)) continue;
    context_.warnings.warn(
        fmt::format("type {} was altered without a sign in the stream; its last values may have "
                    "been written with its earlier fields",
                    printable(type)));
  }
  for (const auto& [oid, xid] : std::exchange(unchecked_, {})) {
    const TableHistory* const table = schema.find(oid);
    if (table == nullptr || !placements_.is_named(*table) ||
        !has_moved_before(*table, xid, unchecked_since_, schema))
      continue;
    context_.warnings.warn(
        fmt::format("table {} was detached, or its parent renamed, without a sign in the stream; "
                    "its last changes may have been filtered as before",
                    quoted(table->latest().name)));
  }
}

}  // namespace walcat::change
