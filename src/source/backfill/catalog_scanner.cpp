#include "walcat/source/backfill/catalog_scanner.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/change/schema_cache.hpp"
#include "walcat/change/warnings.hpp"

namespace walcat::source::backfill {
namespace {

using namespace std::chrono_literals;
using change::Notice;

constexpr Duration shortest_scan_interval = 2s;
constexpr Duration longest_scan_interval = 7s;
// A scan of many tables takes at most this share of one of the server's cores, or twice as much
// while a copy waits for it.
constexpr int interval_per_cost = 8;
constexpr Duration shortest_scan_pause = 20ms;
constexpr Duration horizon_lifetime = 1min;

constexpr const char* stale_hint =
    "Copy it again with --reload, or add --reload-stale to have walcat do so.";

void warn_of_stale(const Name& name, std::string_view reason, std::string_view hint) {
  log::write(log::Level::warning,
             fmt::format("the output's copy of table {} is stale: {}", quoted(name), reason), hint);
}

}  // namespace

CatalogScanner::CatalogScanner(Context& context, QueryWorker& worker)
    : context_(context), worker_(worker) {
  if (context.settings.reloads_stale) return;
  for (const auto& [name, state] : context.states.tables()) {
    if (!state.stale.empty() && state.due.empty()) warn_of_stale(name, state.stale, stale_hint);
  }
}

void CatalogScanner::poll() {
  if (walcat::is_ready(scanning_)) {
    try {
      receive(scanning_.get());
    } catch (const Error&) {
      earliest_ = latest_ = Clock::now() + timeouts::retry_pause();
      // Without scans, the list of unseen commits would only grow. The next scan rebuilds it.
      context_.unseen = {};
      digest_.clear();
      throw;
    }
  }
  if (Clock::now() >= deadline()) ask();
}

Instant CatalogScanner::deadline() const {
  if (scanning_.valid() || scan_) return never;
  return is_urgent_ ? earliest_ : latest_;
}

void CatalogScanner::ask() {
  ScanRequest request{.reloads = context_.states.overall().reloads,
                      .digest = digest_,
                      .horizon = context_.states.overall().horizon,
                      .wants_writers = !context_.unseen.is_complete(),
                      .passed = context_.position_to_pass()};
  asked_.clear();
  may_settle_ = applied_ > 0;
  for (const auto& [name, state] : context_.states.tables()) {
    if (state.fingerprint) request.known.emplace_hint(request.known.end(), name, state.fingerprint);
    if (!state.observations.empty()) asked_[name] = state.observations;
    const TableCopy* const table_copy = context_.copies.find(name);
    const bool needs_copying =
        state.needs_copying() || (context_.settings.reloads_stale && !state.stale.empty());
    if (!state.observations.empty() ||
        (needs_copying && (table_copy == nullptr || !table_copy->plan)))
      request.wanted.insert(name);
    may_settle_ =
        may_settle_ && (!needs_copying || (table_copy != nullptr && !table_copy->failure.empty()));
  }

  written_.clear();
  is_urgent_ = false;
  scanning_ =
      worker_.submit([&scope = context_.settings.scope, request = std::move(request)](
                         QueryWorker& worker) { return scan_catalog(worker, scope, request); });
}

void CatalogScanner::receive(CatalogScan scan) {
  const Instant now = Clock::now();
  const Duration pause = scan.cost * interval_per_cost;
  latest_ = now + std::min(std::max(timeouts::scaled(shortest_scan_interval), pause),
                           longest_scan_interval);
  earliest_ = scan.is_partial() ? latest_
                                : std::min(now + std::max(shortest_scan_pause, pause / 2), latest_);
  if (!context_.unseen.is_complete()) context_.unseen.complete(scan.writers);
  context_.unseen.forget_visible(scan.visibility);
  if (scan.position) {
    scan_ = std::move(scan);
    return;
  }
  conclude(scan);
  if (now < horizon_stored_at_ + horizon_lifetime) return;
  horizon_stored_at_ = now;
  context_.states.have_horizon_stored();
}

void CatalogScanner::conclude(const CatalogScan& scan) {
  digest_ = scan.is_partial() ? "" : scan.digest;
  if (!scan.is_partial()) context_.states.advance_horizon(scan.visibility.xmin);
  is_settled_ = may_settle_ && !scan.is_partial();
  for (const auto& [name, state] : context_.states.tables()) {
    if (!state.open_writers.empty() && state.open_writers.unfinished(scan.visibility) == 0)
      context_.states.edit(name).open_writers = {};
  }
  std::erase_if(locked_, [&](const auto& entry) { return !scan.locked.contains(entry.first); });
  for (const Name& name : scan.locked) {
    if (++locked_[name] == 2)
      log::info("copying or checking table {} has to wait: another session has locked it",
                quoted(name));
  }
}

void CatalogScanner::apply(LineWriter& writer) {
  if (!scan_) return;
  CatalogScan& ready = *scan_;
  // The cache has to know of all earlier DDL, or it would doubt whether the rows came first.
  change::SchemaCache& schema = context_.changes.schema;
  schema.poll();
  schema.require({.lsn = ready.position});
  const CatalogScan scan = std::move(ready);
  scan_.reset();
  unpublished_children_ = scan.unpublished_children;
  for (const std::string& warning : scan.warnings) context_.changes.warnings.warn(warning);
  for (const auto& [name, table] : scan.tables) apply(scan, name, table, writer);
  for (const change::Oid oid : std::exchange(misnamed_, {})) {
    const auto name = scan.names.find(oid);
    const TableState* const state =
        name != scan.names.end() ? context_.states.find(name->second) : nullptr;
    if (state != nullptr && state->fingerprint) note_stale(name->second, reason::renamed, writer);
  }
  apply_reloads(scan);
  for (const auto& [name, table] : scan.tables) {
    if (!table.plan || !context_.states.find(name)->needs_copying()) continue;
    if (table.plan->key.empty() && context_.copies.find(name) == nullptr)
      log::info(
          "table {} has no usable key, so it is copied whole at one point, and the stream waits "
          "meanwhile",
          quoted(name));
    context_.copies.plan(name, table.plan);
    may_settle_ = false;
  }

  OverallState& overall = context_.states.edit_overall();
  if (overall.follows_snapshot && !scan.is_partial()) {
    overall.follows_snapshot = false;
    report_adoption();
  }
  conclude(scan);
  ++applied_;
}

void CatalogScanner::apply(const CatalogScan& scan, const Name& name,
                           const CatalogScan::Table& table, LineWriter& writer) {
  TableState& state = context_.states.edit(name);
  const Observations all = state.observations;
  const Observations earlier = take_earlier(scan, name, state.observations);
  const auto now = without_written(table.fingerprint);
  const auto before = std::exchange(state.fingerprint, now);
  state.estimated_rows = table.estimated_rows;
  state.open_writers.add(table.open_writers);

  change::Oid last_owner = before ? before->oid : 0;
  for (const auto& [observation, xid] : earlier) {
    if (observation.kind != Observation::Kind::table || (now && observation.oid == now->oid))
      continue;
    misnamed_.insert(observation.oid);
    if (last_owner == 0 && !now) last_owner = observation.oid;
  }
  if (last_owner != 0 && (!now || now->oid != last_owner)) {
    note_gone(scan, name, last_owner, /*is_replaced=*/now != nullptr, writer);
  } else if (now && !before) {
    const bool is_adopted = context_.states.overall().follows_snapshot && table.is_as_in_snapshot &&
                            stale_by_stream(*now, *now, table.evidence, {all, earlier}).empty();
    if (is_adopted) {
      adopted_.push_back(quoted(name));
    } else {
      start_over(name, reason::is_new);
    }
  } else if (now) {
    const bool is_truncated_later =
        state.truncated_by != 0 && !scan.visibility.has_finished(state.truncated_by);
    compare(name, *before, table.evidence, {all, earlier, state.truncated_by, is_truncated_later},
            writer);
  }
  // On a standby, a transaction from `xmin` on can seem finished although it is not.
  if (change::precedes(state.truncated_by, scan.visibility.xmin)) state.truncated_by = 0;
}

void CatalogScanner::compare(const Name& name, const Fingerprint& before, const Evidence& evidence,
                             const Streamed& streamed, LineWriter& writer) {
  const TableState& state = *context_.states.find(name);
  const Fingerprint& now = *state.fingerprint;
  std::string_view verdict = stale_by_catalog(before, now, evidence);
  if (verdict.empty()) verdict = stale_by_stream(before, now, evidence, streamed);
  // The cursor means nothing in another order.
  const bool is_reordered =
      before.key != now.key || (!verdict.empty() && has_altered_column(before, now));
  if (state.copy && is_reordered) start_over(name, state.copy->reason);
  if (!verdict.empty()) note_stale(name, verdict, writer);
  if (context_.settings.reloads_stale && !state.stale.empty()) start_over(name, reason::stale);
}

void CatalogScanner::report_adoption() {
  const std::vector<std::string> names = std::exchange(adopted_, {});
  if (names.empty()) return;
  log::write(log::Level::info,
             fmt::format("taking {} table{} as copied by the snapshot: {}", names.size(),
                         names.size() == 1 ? "" : "s", pg::name_some(names)),
             "The catalog cannot show all DDL since then. If in doubt, use --reload.");
}

Observations CatalogScanner::take_earlier(const CatalogScan& scan, const Name& name,
                                          Observations& all) const {
  Observations earlier;
  const auto asked = asked_.find(name);
  if (asked == asked_.end()) return earlier;
  for (const auto& [observation, xid] : asked->second) {
    if (!scan.visibility.has_finished(xid)) continue;
    earlier.emplace(observation, xid);
    if (all.at(observation) == xid) all.erase(observation);
  }
  return earlier;
}

void CatalogScanner::note_gone(const CatalogScan& scan, const Name& name, change::Oid oid,
                               bool is_replaced, LineWriter& writer) {
  TableState& state = context_.states.edit(name);
  const auto now = scan.names.find(oid);
  if (now != scan.names.end() && now->second.schema != name.schema) has_seen_new_schema_ = true;
  const bool is_unpublished = now != scan.names.end() && now->second == name;
  const char* const gone = now != scan.names.end() ? reason::renamed : reason::dropped;
  if (!is_replaced || state.due.empty())
    announce_stale(name, is_unpublished ? reason::unpublished : gone, "", writer);
  context_.copies.remove(name);
  if (is_replaced) {
    start_over(name, reason::is_new);
    return;
  }
  state = {.observations = std::move(state.observations)};
  // The rows of a table that is merely unpublished may still be wanted.
  if (!context_.settings.reloads_stale || is_unpublished) return;
  writer.add_notice(Notice::Kind::begin, name, reason::stale);
  writer.add_notice(Notice::Kind::end, name, reason::stale);
}

void CatalogScanner::note_stale(const Name& name, std::string_view reason, LineWriter& writer) {
  TableState& state = context_.states.edit(name);
  if (!state.due.empty()) return;  // The copy will show whatever has happened.
  state.stale = reason;
  const bool reloads = context_.settings.reloads_stale;
  announce_stale(name, reason, reloads ? "" : stale_hint, writer);
  if (reloads) start_over(name, reason::stale);
}

void CatalogScanner::announce_stale(const Name& name, std::string_view reason,
                                    std::string_view hint, LineWriter& writer) {
  warn_of_stale(name, reason, hint);
  context_.meter.note_stale();
  writer.add_notice(Notice::Kind::stale, name, std::string{reason});
}

void CatalogScanner::start_over(const Name& name, const std::string& reason) {
  context_.states.edit(name).start_over(reason);
  if (TableCopy* const table_copy = context_.copies.find(name))
    context_.copies.invalidate(*table_copy);
  may_settle_ = false;
}

void CatalogScanner::apply_reloads(const CatalogScan& scan) {
  for (const auto& [pattern, names] : scan.reloads) {
    context_.states.edit_overall().reloads.erase(pattern);
    if (names.empty())
      log::warn("--reload={} matches no table that this run copies", printable(pattern));
    for (const Name& name : names) {
      // A table that is locked and new has no state yet, and is copied anyway.
      if (const TableState* state = context_.states.find(name);
          state != nullptr && state->fingerprint)
        start_over(name, reason::reload);
    }
  }
}

std::shared_ptr<const Fingerprint> CatalogScanner::without_written(
    std::shared_ptr<const Fingerprint> fingerprint) const {
  if (!fingerprint || written_.empty()) return fingerprint;
  auto corrected = std::make_shared<Fingerprint>(*fingerprint);
  for (auto& [oid, member] : corrected->members)
    member.is_empty = member.is_empty && !written_.contains(oid);
  return corrected;
}

}  // namespace walcat::source::backfill
