#include "walcat/verify/feed.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/pg/catalog/catalog_query.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/source/backfill/reviewer.hpp"
#include "walcat/target/writer.hpp"

namespace walcat::verify {

using source::snapshot::Part;

target::Database::Contents Feed::read_target(const std::string& cluster) const {
  target::Database::Contents contents = target.begin();
  if (!position_of(contents)) {
    throw Error{ErrorKind::refused,
                fmt::format("no feed has written slot \"{}\" to the target", slot),
                "Give the options of a feed that has run."};
  }
  if (contents.stored && contents.stored->point.at.cluster != cluster)
    throw Error{ErrorKind::refused, "the target's rows are from another cluster than this source"};
  return contents;
}

bool Feed::is_running() const {
  pg::Connection connection = connector.second("check the slot");
  return pg::look_up_slot(connection, slot).active();
}

Lsn position_of(const target::Database::Contents& contents) {
  return contents.stored ? contents.stored->point.position() : Lsn{};
}

FeedTables::FeedTables(const Feed& feed, const target::Database::Contents& contents,
                       pg::Connection& source, catalog::Xid catalog_xmin)
    : contents_(contents),
      streams_truncates_(source.server_version() >= since::streamed_truncates),
      stored_(contents.stored ? contents.stored->states : SourceStates{}),
      states_(stored_, unread_, feed.scope.filter.mask_key.get()),
      annotator_(feed.scope.filter, target::tables_format().needs({}),
                 {tracker_, warnings_, stored_, &feed.spell}) {
  const catalog::Needs needs{.types = true,
                             .defaults = true,
                             .styles = value::Styles::portable,
                             .publications = feed.scope.publications};
  reader_.restart(feed.connector.ordinary_parameters(), needs);
  tracker_.catalog().settle(catalog_xmin);
  change::restore_histories(stored_.states(), tracker_.catalog());
  tracker_.apply(pg::CatalogQuery{needs}.look(source));

  for (const auto& [oid, history] : catalog().histories()) {
    auto found = source::snapshot::source_for(oid, catalog(), feed.scope);
    if (!found) continue;
    auto table =
        annotator_.annotate_today(source::snapshot::describe(*found, catalog(), feed.scope));
    parts_.push_back({*std::move(found), std::move(table)});
    fingerprints_[oid] = source::backfill::fingerprint_of(parts_.back(), catalog());
  }
  std::ranges::sort(parts_, {}, [](const Part& part) { return part.table->name; });
}

std::string FeedTables::lack_of(const Part& part) const {
  using enum target::TableRecord::State;
  const target::TableRecord* const record = record_of(part);
  const auto* const state = record != nullptr ? states_.find(record->table->name) : nullptr;
  if (state == nullptr || record->state == kept) return "the feed has not copied it yet";
  if (record->state == copying || record->side || state->needs_copying())
    return "the feed has not finished copying it";
  if (record->state == stale || !state->stale.empty())
    return fmt::format("its copy is stale ({})",
                       record->state == stale ? record->reason : state->stale);
  return {};
}

bool FeedTables::is_followed(const Part& part) const {
  const auto* const state = states_.find(part.table->name);
  return state != nullptr && state->fingerprint && state->sightings.empty() &&
         *state->fingerprint == *fingerprints_.at(part.table->oid);
}

bool FeedTables::may_be_stale(const Part& part) const {
  if (is_followed(part)) return false;
  const auto& state = *states_.find(record_of(part)->table->name);
  const catalog::Fingerprint& now = *fingerprints_.at(part.table->oid);
  if (!state.fingerprint || !state.sightings.empty()) return true;
  const catalog::Fingerprint& before = *state.fingerprint;
  if (before.oid != now.oid || before.named_by != now.named_by ||
      !std::ranges::equal(before.members | std::views::keys, now.members | std::views::keys))
    return true;
  catalog::Evidence evidence =
      catalog_evidence(before, part.source, states_.overall().horizon, catalog());
  evidence.follows_ddl = true;
  evidence.streams_truncates = streams_truncates_;
  return !evidence.new_labels.empty() || !evidence.of_altered_type.empty() ||
         !stale_by_description(before, now, evidence).empty() ||
         !stale_members(before, now, evidence).empty();
}

}  // namespace walcat::verify
