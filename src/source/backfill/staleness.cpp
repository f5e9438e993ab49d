#include "walcat/source/backfill/staleness.hpp"

#include <algorithm>

namespace walcat::source::backfill {
namespace {

using change::Oid;

const Fingerprint::Column* find_column(const Fingerprint& table, std::int16_t number) {
  const auto found =
      std::ranges::lower_bound(table.columns, number, {}, &Fingerprint::Column::number);
  return found != table.columns.end() && found->number == number ? &*found : nullptr;
}

/// A new partition has begun with the file of its own OID.
bool has_new_file(const Fingerprint& before, Oid oid, const Member& now) {
  const auto known = before.members.find(oid);
  return now.file != 0 && now.file != (known != before.members.end() ? known->second.file : oid);
}

bool prints_alike(Oid a, Oid b) {
  constexpr Oid text = 25;
  constexpr Oid varchar = 1043;
  return a == b || ((a == text || a == varchar) && (b == text || b == varchar));
}

Evidence::Sample sample_of(const Evidence& evidence, Oid member) {
  const auto found = evidence.samples.find(member);
  return found != evidence.samples.end() ? found->second : Evidence::Sample{};
}

std::string_view by_publications(const Fingerprint& before, const Fingerprint& now) {
  // A table that was sent whole gains nothing by another publication.
  const bool is_same = before.has_row_filter
                           ? now.memberships == before.memberships
                           : std::ranges::includes(now.memberships, before.memberships);
  return is_same ? "" : reason::publication_changed;
}

std::string_view by_columns(const Fingerprint& before, const Fingerprint& now,
                            const Evidence& evidence) {
  for (const Fingerprint::Column& known : before.columns) {
    const Fingerprint::Column* const column = find_column(now, known.number);
    if (column == nullptr) return reason::column_dropped;
    if (column->name != known.name) return reason::column_renamed;
    if (!prints_alike(column->type, known.type) ||
        evidence.columns_of_altered_types.contains(known.number))
      return reason::column_changed;
  }
  for (const Fingerprint::Column& column : now.columns) {
    const bool has_values =
        column.number <= before.last_column || evidence.filled_columns.contains(column.number);
    if (has_values && find_column(before, column.number) == nullptr) return reason::column_added;
  }
  return before.key_columns == now.key_columns ? "" : reason::key_changed;
}

std::string_view by_rewrites(const Fingerprint& before, const Fingerprint& now,
                             const Evidence& evidence) {
  if (!has_altered_column(before, now)) return "";
  for (const auto& [oid, member] : now.members) {
    if (!has_new_file(before, oid, member) || evidence.empty_members.contains(oid)) continue;
    const Evidence::Sample sample = sample_of(evidence, oid);
    if (sample.has_old_rows && !sample.has_filled_rows) continue;
    const bool is_only_added =
        std::ranges::all_of(before.columns, [&](const Fingerprint::Column& known) {
          return std::ranges::count(now.columns, known) > 0;
        });
    return sample.has_filled_rows || is_only_added ? reason::column_added : reason::column_changed;
  }
  return "";
}

std::string_view by_partitions(const Fingerprint& before, const Fingerprint& now,
                               const Evidence& evidence) {
  for (const auto& [oid, known] : before.members) {
    const auto member = now.members.find(oid);
    if (member == now.members.end()) return reason::partition_removed;
    if (member->second.attached_by != known.attached_by) return reason::partition_attached;
  }
  const auto is_attached = [&](const auto& member) {
    return !before.members.contains(member.first) &&
           !evidence.born_partitions.contains(member.first);
  };
  // A new subtree brings the rows of the partitions that were born in it.
  const bool has_subtree = std::ranges::any_of(now.members, [&](const auto& member) {
    return member.second.file == 0 && is_attached(member);
  });
  for (const auto& member : now.members) {
    const bool has_rows = member.second.file != 0 && !evidence.empty_members.contains(member.first);
    if (has_rows &&
        (is_attached(member) || (has_subtree && !before.members.contains(member.first))))
      return reason::partition_attached;
  }
  return "";
}

std::string_view by_observation(const Observation& observation, const Fingerprint& now) {
  switch (observation.kind) {
    case Observation::Kind::table:
      return observation.oid == now.oid ? "" : reason::renamed;
    case Observation::Kind::partition:
      return now.members.contains(observation.oid) ? "" : reason::partition_removed;
    case Observation::Kind::column:
      return std::ranges::count(now.columns, observation.column, &Fingerprint::Column::name) > 0
                 ? ""
                 : reason::column_dropped;
    case Observation::Kind::label: {
      const auto column =
          std::ranges::find(now.columns, observation.column, &Fingerprint::Column::name);
      return column != now.columns.end() && column->labels.contains(observation.label)
                 ? ""
                 : reason::column_changed;
    }
    case Observation::Kind::missing_values:
      break;
  }
  return reason::values_missing;
}

}  // namespace

bool has_altered_column(const Fingerprint& before, const Fingerprint& now) {
  return std::ranges::any_of(now.columns, [&](const Fingerprint::Column& column) {
    const Fingerprint::Column* const known = find_column(before, column.number);
    return known == nullptr || known->changed_by != column.changed_by;
  });
}

bool needs_samples(const Fingerprint& before, const Fingerprint& now) {
  return std::ranges::any_of(now.members, [&](const auto& member) {
    return has_new_file(before, member.first, member.second);
  });
}

std::string_view stale_by_catalog(const Fingerprint& before, const Fingerprint& now,
                                  const Evidence& evidence) {
  for (const std::string_view verdict :
       {by_publications(before, now), by_columns(before, now, evidence),
        by_partitions(before, now, evidence), by_rewrites(before, now, evidence)}) {
    if (!verdict.empty()) return verdict;
  }
  return "";
}

std::string_view stale_by_stream(const Fingerprint& before, const Fingerprint& now,
                                 const Evidence& evidence, const Streamed& streamed) {
  for (const auto& [observation, xid] : streamed.earlier) {
    if (const std::string_view verdict = by_observation(observation, now); !verdict.empty())
      return verdict;
  }
  for (const auto& [oid, member] : now.members) {
    const Evidence::Sample sample = sample_of(evidence, oid);
    if (!has_new_file(before, oid, member) || sample.has_old_rows || streamed.is_truncated_later)
      continue;
    const bool was_streamed = evidence.written_by.at(oid) == streamed.truncated_by;
    // As by SET UNLOGGED and SET LOGGED, between which nothing is streamed.
    if (oid == now.oid && sample.has_rewritten_rows && !was_streamed) return reason::rewritten;
    if (oid == now.oid) continue;
    // The server does not stream the TRUNCATE of a partition whose changes come under its root's
    // name.
    const auto known = before.members.find(oid);
    const auto written = streamed.all.find({Observation::Kind::partition, oid});
    const bool had_rows =
        (known != before.members.end() && !known->second.is_empty) || written != streamed.all.end();
    const bool was_emptied_again = written != streamed.all.end() &&
                                   written->second == streamed.truncated_by &&
                                   evidence.empty_members.contains(oid);
    if (had_rows && (!was_streamed || was_emptied_again)) return reason::partition_truncated;
  }
  return "";
}

}  // namespace walcat::source::backfill
