#include "walcat/source/backfill/verdicts.hpp"

#include <fmt/format.h>

#include "walcat/base/log.hpp"
#include "walcat/source/backfill/reload.hpp"

namespace walcat::source::backfill {
namespace {

using catalog::Sighting;
using change::Notice;
namespace reason = catalog::reason;

constexpr const char* stale_hint =
    "Copy it again with --reload, or add --reload-stale to have walcat do so.";

void warn_of_stale(const Name& name, std::string_view why, std::string_view hint) {
  log::write(log::Level::warning,
             fmt::format("the output's copy of table {} is stale: {}", quoted(name), why), hint);
}

}  // namespace

void add_stream_evidence(const TableState& state, Case& one) {
  catalog::Evidence& evidence = one.evidence;
  using enum catalog::Observed;
  const catalog::Observed by_release = state.fingerprint->is_thin ? only_partitions : all;
  evidence.observed = state.is_unobserved ? nothing : by_release;
  evidence.blank_members = state.blank_members;
  evidence.births.clear();
  for (const auto& [sighting, moment] : state.sightings) {
    if (sighting.kind == Sighting::Kind::partition) evidence.written_members.insert(sighting.oid);
    if (sighting.kind == Sighting::Kind::birth && one.now->members.contains(sighting.oid))
      evidence.births[sighting.oid] += sighting.place;
  }
}

Verdicts::Verdicts(Context& context, LineWriter& writer) : context_(context), writer_(writer) {
  for (const auto& [name, state] : context.states.tables()) {
    if (!state.open_writers.empty()) with_writers_.insert(name);
    if (!context.settings.reloads_stale && !state.stale.empty() && state.due.empty())
      warn_of_stale(name, state.stale, stale_hint);
  }
}

std::optional<std::string> Verdicts::judge(Case& one, const Inspection& review) {
  const TableState& state = *context_.states.find(one.name);
  const auto inspected_births = one.evidence.births;
  add_stream_evidence(state, one);
  if (one.evidence.births != inspected_births) return std::nullopt;
  for (const auto& [sighting, moment] : state.sightings) {
    if (review.look.follows(moment)) one.evidence.sightings.push_back(sighting);
  }
  std::string verdict{stale_by_description(*one.before, *one.now, one.evidence)};
  const auto members = stale_members(*one.before, *one.now, one.evidence);
  if (!verdict.empty() || members.empty()) return verdict;
  if (one.sum && context_.tallies.has_had(one.name, *one.sum)) return "";
  // The stream has brought a TRUNCATE, or the first change of a partition, since the inspection.
  if (context_.tallies.has(one.name) && (!one.has_tally || !one.plan)) return std::nullopt;
  return std::string{members.begin()->second};
}

bool Verdicts::apply(Case& one, const Inspection& review) {
  const Name& name = one.name;
  const bool is_same_table = one.part && one.before;
  const std::optional<std::string> verdict = is_same_table ? judge(one, review) : "";
  if (!verdict) return false;

  TableState& state = context_.states.edit(name);
  catalog::Oid last_owner = state.fingerprint ? state.fingerprint->oid : 0;
  std::erase_if(state.sightings, [&](const auto& seen) {
    if (!review.look.follows(seen.second)) return false;
    if (seen.first.kind == Sighting::Kind::table && last_owner == 0 && !one.part)
      last_owner = seen.first.oid;
    return true;
  });
  adopt(one, review, is_same_table && verdict->empty());
  if (!is_same_table && last_owner != 0) note_gone(name, last_owner, one.part.has_value());
  if (!one.part) return true;

  if (!is_same_table) start_over(name, copy_reason::is_new);
  if (!verdict->empty()) note_stale(name, *verdict);
  if (context_.settings.reloads_stale && !state.stale.empty()) start_over(name, copy_reason::stale);
  describe(one, *one.part);
  if (holds_copies() && (needs_new_walsender_ || !state.open_writers.empty())) {
    context_.copies.remove(name);
  } else if (state.needs_copying() && one.plan) {
    plan(one);
  }
  return true;
}

void Verdicts::describe(const Case& one, const snapshot::Part& part) {
  const TableState& state = *context_.states.find(one.name);
  // A remaining sighting means that the stream has already shown a newer definition.
  if (context_.settings.describes && state.sightings.empty()) writer_.add_description(part.table);
  if (!context_.settings.follows_ddl() || !state.due.empty()) return;
  if (auto removed = removed_members(*one.before, *one.now, one.evidence); !removed.empty()) {
    const bool was_written = std::ranges::any_of(
        removed, [&](catalog::Oid oid) { return one.evidence.written_members.contains(oid); });
    writer_.add_notice({.kind = Notice::Kind::partitions_removed,
                        .table = one.name,
                        .partitions = std::move(removed),
                        .has_doubtful_bounds = was_written});
  }
  if (std::ranges::count(state.sightings | std::views::keys, Sighting::Kind::column,
                         &Sighting::kind) == 0)
    writer_.add_description(part.table);
}

void Verdicts::adopt(const Case& one, const Inspection& review, bool is_proved) {
  TableState& state = context_.states.edit(one.name);
  context_.tallies.forget_before(one.name, review.look);
  const bool is_same = one.part && state.fingerprint && *state.fingerprint == *one.now;
  if (!is_same) context_.states.set_fingerprint(one.name, one.part ? one.now : nullptr);
  if (!one.part) return;

  state.is_unobserved = false;
  if (one.plan) state.estimated_rows = one.plan->part.estimated_rows;
  std::erase_if(state.blank_members, [&](catalog::Oid oid) {
    return !is_proved || !one.now->members.contains(oid) ||
           one.before->members.at(oid) != one.now->members.at(oid);
  });
  for (const catalog::Oid oid : one.evidence.empty_members) {
    if (!context_.written.contains(oid)) state.blank_members.insert(oid);
  }

  const bool has_altered_type = !one.evidence.of_altered_type.empty();
  if (!one.before || one.before->memberships != one.now->memberships ||
      (has_altered_type && context_.settings.keeps_old_catalog()))
    await_writers(one, review);
}

void Verdicts::await_writers(const Case& one, const Inspection& review) {
  TableState& state = context_.states.edit(one.name);
  // Such a server may leave out the first change of a blank member.
  if (context_.settings.keeps_old_catalog()) state.blank_members.clear();
  state.open_writers.add({.horizon = review.next_xid});
  for (const Inspection::Writer& writer : review.writers) {
    if (writer.table == one.now->oid) state.open_writers.xids.push_back(writer.xid);
  }
  if (!state.open_writers.empty()) with_writers_.insert(one.name);
}

void Verdicts::plan(const Case& one) {
  const Name& name = one.name;
  // A cursor is meaningless if the new plan reads the rows in another order.
  if (const auto& copy = context_.states.find(name)->copy;
      copy && !copy->order.empty() && copy->order != one.plan->order)
    start_over(name, copy->reason);
  if (context_.copies.find(name) == nullptr) {
    if (one.plan->key.empty())
      log::info(
          "table {} has no usable key, so it is copied whole at one point, and the stream waits "
          "meanwhile",
          quoted(name));
    const change::Table& table = *one.plan->part.table;
    for (const change::Column& column : table.columns) {
      if (!column.hidden &&
          catalog::TypeRows{column.type_oid, context_.changes.catalog()}.names_objects())
        context_.changes.warnings.warn(
            column_subject(table, column) +
            " holds the names of other objects, and the output does not follow their renames");
    }
  }
  context_.copies.plan(name, one.plan);
}

void Verdicts::note_gone(const Name& name, catalog::Oid oid, bool is_replaced) {
  TableState& state = context_.states.edit(name);
  const auto now = context_.changes.catalog().table(oid);
  if (now && now->name.schema != name.schema) has_seen_new_schema_ = true;
  const bool is_unpublished = now && now->name == name;
  const char* const gone = now ? reason::renamed : reason::dropped;
  if (!is_replaced || state.due.empty())
    announce_stale(name, is_unpublished ? reason::unpublished : gone,
                   context_.settings.follows_ddl() && now == nullptr && !is_replaced
                       ? "The target keeps its table. Drop it there if it is no longer wanted."
                       : "");
  context_.copies.remove(name);
  if (is_replaced) return;
  state = {.sightings = std::move(state.sightings)};
  // The rows of a table that is merely unpublished may still be wanted. So may a target's table.
  if (!context_.settings.reloads_stale || is_unpublished || context_.settings.follows_ddl()) return;
  writer_.add_notice({Notice::Kind::begin, name, copy_reason::stale});
  writer_.add_notice({Notice::Kind::end, name, copy_reason::stale});
}

void Verdicts::note_stale(const Name& name, const std::string& why) {
  TableState& state = context_.states.edit(name);
  // The key's values may have changed, so the cursor no longer separates read from unread rows.
  // And a copy must not go on under another mask.
  if (state.copy && (why == reason::column_changed || why == reason::mask_changed))
    start_over(name, state.copy->reason);
  // A pending copy will include the DDL's effect. But a target keeps writing a table under a
  // reload.
  const bool stays_in_use = context_.settings.follows_ddl() && state.due == copy_reason::reload;
  if (!state.due.empty() && !stays_in_use) return;
  state.stale = why;
  announce_stale(name, why, context_.settings.reloads_stale ? "" : stale_hint);
}

void Verdicts::announce_stale(const Name& name, const std::string& why, std::string_view hint) {
  warn_of_stale(name, why, hint);
  context_.meter.count(&report::StreamStats::stale_tables);
  writer_.add_notice({Notice::Kind::stale, name, why});
}

void Verdicts::start_over(const Name& name, const std::string& why) {
  context_.states.edit(name).start_over(why);
  if (TableCopy* const table_copy = context_.copies.find(name))
    context_.copies.invalidate(*table_copy);
}

std::set<Name> Verdicts::apply_reloads() {
  const catalog::Catalog& catalog = context_.changes.catalog();
  std::set<Name> due;
  if (context_.states.overall().reloads.empty()) return due;
  for (const std::string& text : std::exchange(context_.states.edit_overall().reloads, {})) {
    const PatternSet patterns = reload_patterns(text);
    bool matches = false;
    for (const auto& [oid, history] : catalog.histories()) {
      const catalog::Relation& table = history.latest();
      if (change::Lineage{table, catalog}.selecting(patterns) == nullptr ||
          !snapshot::source_for(oid, catalog, context_.settings.scope))
        continue;
      matches = true;
      // A table without a fingerprint is copied anyway.
      if (const TableState* state = context_.states.find(table.name);
          state != nullptr && state->fingerprint)
        start_over(*due.insert(table.name).first, copy_reason::reload);
    }
    if (!matches) log::warn("--reload={} matches no table that this run copies", printable(text));
  }
  return due;
}

void Verdicts::forget_finished_writers(const catalog::Visibility& visibility) {
  const bool holds = holds_copies();
  const auto finished = std::erase_if(with_writers_, [&](const Name& name) {
    const TableState* const state = context_.states.find(name);
    if (state != nullptr && state->open_writers.unfinished(visibility) != 0) return false;
    if (state != nullptr) context_.states.edit(name).open_writers = {};
    return true;
  });
  if (holds && finished > 0) {
    needs_new_walsender_ = true;
    context_.states.edit_overall().earliest_start = context_.position();
  } else if (holds && !with_writers_.empty() && ++delays_ == 2) {
    log::info(
        "copying table {} has to wait until transaction {} has ended, or this server could leave "
        "out the table's later changes",
        quoted(*with_writers_.begin()), visibility.xmin);
  }
}

}  // namespace walcat::source::backfill
