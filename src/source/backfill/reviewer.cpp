#include "walcat/source/backfill/reviewer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::source::backfill {
namespace {

using namespace std::chrono_literals;

constexpr Duration time_between_looks = 2s;
constexpr Duration horizon_lifetime = 1min;
/// This bounds the memory for plans, and the work of choosing the next chunks.
constexpr std::size_t most_cases = 1000;

}  // namespace

std::shared_ptr<const catalog::Fingerprint> fingerprint_of(const snapshot::Part& part,
                                                           const catalog::Catalog& catalog) {
  std::map<catalog::ColumnNumber, std::uint32_t> shown;
  std::set<catalog::ColumnNumber> key;
  for (const change::Column& column : part.table->columns) {
    if (!column.hidden) shown[column.number()] = column.mask_id();
    if (column.in_key && part.table->has_key) key.insert(column.number());
  }
  return std::make_shared<catalog::Fingerprint>(
      fingerprint_of(part.source, shown, std::move(key), catalog));
}

Reviewer::Reviewer(Context& context, Reading& reading, LineWriter& writer)
    : context_(context),
      reading_(reading),
      verdicts_(context, writer),
      needed_look_(context.changes.tracker.hurry()) {
  context.changes.catalog().set_listener([this](catalog::Oid oid) { changed_.insert(oid); });
}

Reviewer::~Reviewer() { context_.changes.catalog().set_listener(nullptr); }

void Reviewer::poll() {
  catalog::Tracker& tracker = context_.changes.tracker;
  try {
    if (const auto failure = tracker.keep_up(timeouts::scaled(time_between_looks)))
      throw Error{*failure};
    if (walcat::is_ready(inspecting_)) receive(inspecting_.get());
  } catch (const Error&) {
    if (!inspecting_.valid() && !review_) to_check_.merge(asked_);
    retry_at_ = Clock::now() + timeouts::retry_pause();
    // Without looks, the list of unseen commits would only grow. The next review rebuilds it.
    if (!inspecting_.valid()) context_.unseen = {};
    throw;
  }
  take_outputs_word();
  if (auto unplanned = context_.copies.take_unplanned(); !unplanned.empty()) {
    to_check_.merge(unplanned);
    ask_for_look();
  }
  if (has_copies()) final_look_ = 0;
  if (context_.settings.ends && !has_copies() && applied_ > 0 && final_look_ == 0)
    final_look_ = tracker.hurry();
  if (has_work() && Clock::now() >= retry_at_) ask();
}

bool Reviewer::has_copies() const {
  return !to_plan_.empty() || context_.copies.has_any_without_failure() || verdicts_.holds_copies();
}

void Reviewer::take_outputs_word() {
  if (!context_.settings.follows_ddl()) return;
  for (auto& [name, reason] : context_.settings.take_stale()) {
    if (context_.states.find(name) == nullptr) continue;
    context_.states.edit(name).sightings.try_emplace(
        {.kind = catalog::Sighting::Kind::stale, .text = std::move(reason)});
    to_check_.insert(name);
    final_look_ = 0;
  }
}

Watch Reviewer::watch() const {
  Watch watch = context_.changes.tracker.watch(timeouts::scaled(time_between_looks));
  if (has_work()) watch.deadline = std::min(watch.deadline, retry_at_);
  return watch;
}

bool Reviewer::has_work() const {
  const std::uint64_t looks = context_.changes.tracker.looks();
  if (inspecting_.valid() || review_ || looks < needed_look_) return false;
  const bool has_room =
      context_.copies.all().size() < most_cases || !context_.copies.has_any_without_failure();
  return looks > reviewed_look_ || !changed_.empty() || !to_check_.empty() ||
         (!to_plan_.empty() && has_room) || !context_.unseen.is_complete();
}

void Reviewer::queue_changes() {
  const catalog::Catalog& catalog = context_.changes.catalog();
  if (const auto looks = context_.changes.tracker.looks();
      std::exchange(reviewed_look_, looks) != looks) {
    to_check_.merge(std::exchange(waiting_, {}));
    check_ledger();
  }
  if (std::exchange(publications_, catalog.publications()) != catalog.publications()) {
    for (const auto& [name, state] : context_.states.tables()) to_check_.insert(name);
    for (const auto& [oid, history] : catalog.histories()) changed_.insert(oid);
    for (const catalog::Publication& publication : *publications_) {
      if (!publication.sends_all_operations)
        context_.changes.warnings.warn(
            fmt::format("publication \"{}\" leaves out some operations, so the output need not be "
                        "a true copy of its tables",
                        printable(publication.name)));
    }
  }
  for (const catalog::Oid oid : std::exchange(changed_, {})) queue_table(oid);
}

void Reviewer::check_ledger() {
  const auto stored = context_.states.overall().ledger;
  catalog::EntryLedger ledger = stored.value_or(catalog::EntryLedger{});
  const bool has_missed_entry = context_.changes.catalog().advance(ledger) && stored;
  if (ledger != stored) context_.states.edit_overall().ledger = ledger;
  if (!has_missed_entry) return;
  for (const auto& [name, state] : context_.states.tables()) {
    const auto source = state.fingerprint ? source_named(name) : std::nullopt;
    if (!source || (!state.fingerprint->has_row_filter &&
                    !std::ranges::all_of(source->publications, &catalog::Publication::may_except)))
      continue;
    context_.states.edit(name).sightings.try_emplace(
        {.kind = catalog::Sighting::Kind::stale, .text = catalog::reason::publication_changed});
    to_check_.insert(name);
  }
}

void Reviewer::queue_table(catalog::Oid oid) {
  const catalog::Catalog& catalog = context_.changes.catalog();
  if (const Name* owner = context_.states.owner_of(oid)) to_check_.insert(*owner);
  const auto table = catalog.table(oid);
  if (!table) return;
  for (const catalog::Relation* named : catalog.ancestry(*table)) {
    const bool is_known = context_.states.find(named->name) != nullptr;
    (is_known ? to_check_ : to_plan_).insert(named->name);
  }
  if (const std::string omission = snapshot::omission_of(*table, catalog, context_.settings.scope);
      !omission.empty())
    context_.changes.warnings.warn("the backfill leaves out " + omission);
}

void Reviewer::ask() {
  queue_changes();
  const catalog::Look& look = context_.changes.catalog().last_look();
  Inspection inspection{.look = look,
                        .horizon = context_.states.overall().horizon,
                        .wants_writers = !context_.unseen.is_complete(),
                        .passed = context_.position_to_pass()};
  const bool has_room =
      context_.copies.all().size() < most_cases || !context_.copies.has_any_without_failure();
  while (asked_.size() < most_cases && (!to_check_.empty() || (has_room && !to_plan_.empty()))) {
    const Name name = *(to_check_.empty() ? to_plan_ : to_check_).begin();
    std::optional<Case> one = case_for(name);
    to_check_.erase(name);
    to_plan_.erase(name);
    if (!one) {
      passed_over_.erase(name);
      continue;
    }
    // Do not postpone a copy that has begun, which has to be judged before the horizon moves on.
    const TableState* const state = context_.states.find(name);
    if (one->needs_plan && !has_room && context_.copies.find(name) == nullptr &&
        (state == nullptr || !state->copy)) {
      to_plan_.insert(name);
      continue;
    }
    asked_.insert(name);
    inspection.cases.push_back(*std::move(one));
  }

  context_.unseen.forget_visible(look.visibility);
  if (inspection.cases.empty() && !inspection.wants_writers && applied_ > 0 &&
      context_.states.overall().reloads.empty() && !verdicts_.holds_copies()) {
    verdicts_.forget_finished_writers(look.visibility);
    conclude(look);
    return;
  }
  inspecting_ = reading_.worker.submit(
      [&reading = reading_, &settings = context_.settings, inspection = std::move(inspection)](
          pg::QueryWorker&) mutable { return inspect(reading, settings, std::move(inspection)); });
}

std::optional<catalog::Source> Reviewer::source_named(const Name& name) const {
  const catalog::Catalog& catalog = context_.changes.catalog();
  std::optional<catalog::Source> found;
  for (const catalog::History* history : catalog.histories(name)) {
    if (history->latest().name != name) continue;
    auto source =
        snapshot::published_source(history->latest().oid, catalog, context_.settings.scope);
    if (source && found)
      throw Error{ErrorKind::refused,
                  fmt::format("two tables have the name {} in UTF-8", quoted(name)),
                  "Say with --encoding what the database holds."};
    if (source) found = std::move(source);
  }
  return found;
}

std::optional<Case> Reviewer::case_for(const Name& name) {
  const catalog::Catalog& catalog = context_.changes.catalog();
  const snapshot::Scope& scope = context_.settings.scope;
  const TableState* const state = context_.states.find(name);
  Case one{name};
  if (auto source = source_named(name)) {
    change::Table described = snapshot::describe(*source, catalog, scope);
    if (context_.settings.follows_ddl()) described.stamp = stamp_of(source->table->oid, catalog);
    auto table = context_.annotator.annotate_today(std::move(described));
    if (table->is_wanted) one.part = {*std::move(source), std::move(table)};
  }
  if (!one.part) return state != nullptr ? std::optional{one} : std::nullopt;

  one.now = fingerprint_of(*one.part, catalog);
  if (state != nullptr && state->fingerprint && state->fingerprint->oid == one.now->oid)
    one.before = state->fingerprint;
  one.needs_plan = !one.before || state->needs_copying() ||
                   (context_.settings.reloads_stale && !state->stale.empty());
  if (one.needs_plan) change::require_same_filters(*one.part->source.table, scope.filter, catalog);
  if (!one.before) return one;
  if (*one.before == *one.now && state->sightings.empty() && !state->is_unobserved &&
      !one.needs_plan && !context_.settings.describes && !context_.settings.follows_ddl()) {
    context_.tallies.forget_before(name, catalog.last_look());
    return std::nullopt;
  }

  const catalog::Xid horizon = context_.states.overall().horizon;
  if (one.before->is_thin)
    one.before =
        std::make_shared<catalog::Fingerprint>(completed(*one.before, *one.now, horizon, catalog));
  one.evidence = catalog_evidence(*one.before, one.part->source, horizon, catalog);
  add_stream_evidence(*state, one);
  one.evidence.follows_ddl = context_.settings.follows_ddl();
  one.evidence.streams_truncates = context_.settings.streams_truncates();
  // A sum would take a dropped column's values for those of the column after it.
  if (std::ranges::any_of(one.before->columns, [&](const auto& known) {
        return one.now->column(known.number) == nullptr;
      }))
    context_.tallies.forget(name);
  one.has_tally = context_.tallies.has(name);
  if (one.has_tally) context_.tallies.watch(name, catalog.last_look());
  return one;
}

void Reviewer::receive(Inspection inspection) {
  // A write to a partition counts for its ancestors too.
  const catalog::Catalog& catalog = context_.changes.catalog();
  std::vector<std::pair<catalog::Oid, catalog::Xid>> unseen;
  for (const Inspection::Writer& writer : std::exchange(inspection.writers, {})) {
    const auto table = catalog.table(writer.table);
    for (const catalog::Relation* above : table ? catalog.ancestry(*table) : catalog::Ancestry{}) {
      inspection.writers.push_back({above->oid, writer.xid});
      if (!writer.is_idle) unseen.emplace_back(above->oid, writer.xid);
    }
  }
  if (inspection.wants_writers) context_.unseen.complete(unseen);
  review_ = std::move(inspection);
}

bool Reviewer::is_outdated(const Case& one) const {
  const catalog::Catalog& catalog = context_.changes.catalog();
  const change::FilterSettings& filter = context_.settings.scope.filter;
  if (!one.part || !filter.names_anything()) return false;
  const catalog::Relation& table = *one.part->source.table;
  if (catalog.history(table.oid) == nullptr) return true;
  const change::Lineage lineage{table, catalog};
  return !lineage.is_wanted(filter) ||
         std::ranges::any_of(one.part->table->columns, [&](const change::Column& column) {
           const catalog::Column& known = *column.in_catalog;
           return !column.hidden && (lineage.hides(filter, known) ||
                                     (!column.mask && lineage.mask_of(filter, known) != nullptr));
         });
}

void Reviewer::apply() {
  Inspection review = std::exchange(review_, std::nullopt).value_or(Inspection{});
  asked_.clear();
  for (Case& one : review.cases) {
    const Name& name = one.name;
    if (one.must_wait) {
      waiting_.insert(name);
      if (++passed_over_[name] == 2)
        log::info("copying or checking table {} has to wait: another session has locked it",
                  quoted(name));
      continue;
    }
    passed_over_.erase(name);
    if (is_outdated(one) || !verdicts_.apply(one, review)) {
      to_check_.insert(name);
      continue;
    }
    const TableState& state = *context_.states.find(name);
    if (!state.sightings.empty()) waiting_.insert(name);
    if (state.needs_copying() && !one.plan) to_check_.insert(name);
  }
  if (context_.changes.tracker.looks() >= needed_look_) to_check_.merge(verdicts_.apply_reloads());
  verdicts_.forget_finished_writers(review.bound.visibility);
  conclude(review.look);
  context_.annotator.store_histories();
  ++applied_;
}

void Reviewer::conclude(const catalog::Look& look) {
  if (!to_check_.empty() || !passed_over_.empty()) return;
  if (!has_copies()) concluded_look_ = reviewed_look_;
  // The horizon may pass a table that waits for its plan, which is copied whatever its fingerprint.
  context_.states.advance_horizon(look.visibility.xmin);
  if (Clock::now() < horizon_stored_at_ + horizon_lifetime) return;
  horizon_stored_at_ = Clock::now();
  context_.states.have_horizon_stored();
}

}  // namespace walcat::source::backfill
