#include "walcat/catalog/proofs.hpp"

#include <algorithm>
#include <cassert>

namespace walcat::catalog {
namespace {

using Kind = Sighting::Kind;

/// How many of the columns in `before` have had their pg_attribute rows written since.
std::size_t count_written_columns(const Fingerprint& before, const Fingerprint& now) {
  return static_cast<std::size_t>(
      std::ranges::count_if(before.columns, [&](const Fingerprint::Column& known) {
        const Fingerprint::Column* const column = now.column(known.number);
        return column == nullptr || column->changed_by != known.changed_by;
      }));
}

std::string_view by_publications(const Fingerprint& before, const Fingerprint& now) {
  // Without a row filter all rows were sent already, so a further publication adds none.
  const bool is_same = before.has_row_filter
                           ? now.memberships == before.memberships
                           : std::ranges::includes(now.memberships, before.memberships);
  return is_same ? "" : reason::publication_changed;
}

// Without a rewrite, DDL leaves a column's stored values alone. So it is enough that the values
// print as before, and that the stream has not described the column differently meanwhile.
std::string_view by_columns(const Fingerprint& before, const Fingerprint& now,
                            const Evidence& evidence) {
  for (const Fingerprint::Column& known : before.columns) {
    const Fingerprint::Column* const column = now.column(known.number);
    if (column == nullptr && evidence.follows_ddl) continue;
    if (column == nullptr) return reason::column_dropped;
    if (column->name != known.name && !evidence.follows_ddl) return reason::column_renamed;
    if (!prints_alike(column->type, known.type) || evidence.of_altered_type.contains(known.number))
      return reason::column_changed;
    if (column->mask != known.mask) return reason::mask_changed;
  }
  for (const Fingerprint::Column& column : now.columns) {
    const bool has_values =
        column.number <= before.last_column ||
        (evidence.with_missing_value.contains(column.number) && !evidence.follows_ddl);
    if (has_values && before.column(column.number) == nullptr) return reason::column_added;
  }
  return before.key_columns == now.key_columns ? "" : reason::key_changed;
}

std::string_view by_column_sighting(const Sighting& sighting, const Fingerprint& before,
                                    const Fingerprint& now, const Evidence& evidence) {
  const Fingerprint::Column* const by_number =
      now.column(static_cast<ColumnNumber>(sighting.place));
  if (evidence.follows_ddl && (sighting.kind == Kind::column || by_number == nullptr)) return "";
  if (!evidence.follows_ddl && sighting.place >= now.columns.size()) return reason::column_dropped;
  const Fingerprint::Column& column =
      evidence.follows_ddl ? *by_number : now.columns[sighting.place];
  const auto added = evidence.new_labels.find(column.number);
  const bool has_new_labels = added != evidence.new_labels.end();
  if (sighting.kind == Kind::value) {
    const bool is_altered = has_new_labels || evidence.of_altered_type.contains(column.number);
    return is_altered ? reason::column_changed : "";
  }
  // Only a single new label is safe: of two, one may have been renamed to the other's text.
  if (sighting.kind == Kind::label)
    return has_new_labels && added->second == std::vector{sighting.text} ? ""
                                                                         : reason::column_changed;
  // If another new column is dropped or hidden, the sighting may have been of that column.
  const auto shown = std::ssize(now.columns) - std::ssize(before.columns);
  if (shown != now.last_column - before.last_column) return reason::column_dropped;
  if (column.name != sighting.text) return reason::column_renamed;
  return prints_alike(column.type, sighting.oid) ? "" : reason::column_changed;
}

std::string_view by_sighting(const Sighting& sighting, const Fingerprint& before,
                             const Fingerprint& now, const Evidence& evidence) {
  if (sighting.kind == Kind::stale) return sighting.text;
  if (sighting.kind == Kind::table) return sighting.oid == now.oid ? "" : reason::renamed;
  if (sighting.kind != Kind::partition && sighting.kind != Kind::birth)
    return by_column_sighting(sighting, before, now, evidence);
  const bool output_judges = evidence.follows_ddl && before.members.contains(sighting.oid);
  return now.members.contains(sighting.oid) || output_judges ? "" : reason::partition_removed;
}

/// Whether the verdict would have to rest on sightings that nobody has looked for.
bool lacks_sightings(const Fingerprint& before, const Fingerprint& now, const Evidence& evidence) {
  if (evidence.observed == Observed::all) return false;
  return (evidence.observed == Observed::nothing && (now.is_partitioned() || now.has_row_filter)) ||
         before.named_by != now.named_by || before.last_column != now.last_column ||
         count_written_columns(before, now) > 0 || !evidence.new_labels.empty();
}

// When ALTER TABLE rewrites a table, it also replaces the TOAST table. So a new file with the same
// TOAST table comes from VACUUM FULL, CLUSTER or SET TABLESPACE, which keep the rows, or from
// TRUNCATE, which is streamed.
bool has_kept_its_toast_table(const Fingerprint& before, const Fingerprint& now,
                              const Evidence& evidence) {
  const Oid toast = now.members.at(now.oid).toast;
  // The server does not send the TRUNCATE of a partition whose changes go under its root's name.
  // Being a partition for a while would have updated the pg_attribute rows of all columns.
  const bool was_no_partition =
      !evidence.is_partition && count_written_columns(before, now) < before.columns.size();
  if (!evidence.streams_truncates || (evidence.has_roots && !was_no_partition)) return false;
  // VACUUM FULL stores a new column's default in the rows and clears atthasmissing, hiding it.
  return toast != 0 && toast == before.members.at(before.oid).toast &&
         now.last_shown() <= before.last_column;
}

std::string_view by_new_member(Oid oid, const Fingerprint::Member& member,
                               const Evidence& evidence) {
  const bool is_born = evidence.born_members.contains(oid);
  // A table's first relfilenode equals its OID. Only the transaction that creates the table can
  // truncate it and keep that file.
  const bool is_whole = !evidence.births.contains(oid) || evidence.has_all_birth_rows;
  if (member.file == 0 || (is_born && member.file == oid && is_whole)) return "";
  if (evidence.empty_members.contains(oid) && !evidence.written_members.contains(oid)) return "";
  return is_born ? reason::partition_truncated : reason::partition_attached;
}

std::string_view by_new_file(Oid oid, const Fingerprint& before, const Fingerprint& now,
                             const Evidence& evidence) {
  // VACUUM FULL keeps a row's xmin, a rewrite does not, and TRUNCATE leaves no row.
  if (evidence.members_with_old_row.contains(oid)) return "";
  if (evidence.blank_members.contains(oid) && evidence.empty_members.contains(oid)) return "";
  if (oid == now.oid && has_kept_its_toast_table(before, now, evidence)) return "";
  if (count_written_columns(before, now) > 0) return reason::column_changed;
  if (now.last_shown() > before.last_column) return reason::column_added;
  return oid == now.oid ? reason::rewritten : reason::partition_truncated;
}

}  // namespace

bool prints_alike(Oid a, Oid b) {
  constexpr Oid text = 25;
  constexpr Oid varchar = 1043;
  return a == b || ((a == text || a == varchar) && (b == text || b == varchar));
}

std::vector<Sighting> sightings_of(const std::vector<ShownColumn>& description,
                                   const Fingerprint& fingerprint) {
  const auto stale = [](const char* why) {
    return std::vector{Sighting{.kind = Kind::stale, .text = why}};
  };
  if (description.size() < fingerprint.columns.size()) return stale(reason::column_dropped);
  std::vector<Sighting> found;
  for (std::size_t place = 0; place < description.size(); ++place) {
    const auto& [name, type, in_key, mask] = description[place];
    if (place >= fingerprint.columns.size()) {
      if (in_key) return stale(reason::key_changed);
      found.push_back({Kind::column, type, place, std::string{name}});
      continue;
    }
    const Fingerprint::Column& known = fingerprint.columns[place];
    if (name != known.name) return stale(reason::column_renamed);
    if (!prints_alike(type, known.type)) return stale(reason::column_changed);
    if (mask != known.mask) return stale(reason::mask_changed);
    if (in_key != fingerprint.key_columns.contains(known.number)) return stale(reason::key_changed);
  }
  return found;
}

Evidence catalog_evidence(const Fingerprint& before, const Source& source, Xid horizon,
                          const Catalog& catalog) {
  const Relation& table = *source.table;
  Evidence evidence{
      .is_partition = table.parent != 0,
      .has_roots = std::ranges::any_of(*source.all_publications, &Publication::via_root)};
  for (const Column& column : table.live_columns()) {
    const TypeRows type{column.type, catalog};
    const Fingerprint::Column* const known = before.column(column.number);
    if (known != nullptr ? type.crc(known->last_label) != known->type_crc
                         : type.is_written_within(horizon, catalog.last_look().visibility.xmax))
      evidence.of_altered_type.insert(column.number);
    if (known == nullptr) continue;
    if (auto added = type.labels_after(known->last_label); !added.empty())
      evidence.new_labels[column.number] = std::move(added);
  }
  for (const Relation* member : source.members()) {
    for (const Column& column : member->live_columns()) {
      const Column* const of_table = column.has_missing_value ? table.column(column.name) : nullptr;
      if (of_table != nullptr) evidence.with_missing_value.insert(of_table->number);
    }
    // Attaching a partitioned table brings the rows of its partitions, even those created in it.
    if (member->is_born_partition &&
        (before.members.contains(member->parent) || evidence.born_members.contains(member->parent)))
      evidence.born_members.insert(member->oid);
  }
  return evidence;
}

std::string_view stale_by_description(const Fingerprint& before, const Fingerprint& now,
                                      const Evidence& evidence) {
  assert(before.oid == now.oid && !before.is_thin);
  for (const std::string_view verdict :
       {by_publications(before, now), by_columns(before, now, evidence)}) {
    if (!verdict.empty()) return verdict;
  }
  for (const Sighting& sighting : evidence.sightings) {
    if (const auto verdict = by_sighting(sighting, before, now, evidence); !verdict.empty())
      return verdict;
  }
  return lacks_sightings(before, now, evidence) ? reason::unobserved : "";
}

std::vector<Oid> removed_members(const Fingerprint& before, const Fingerprint& now,
                                 const Evidence& evidence) {
  std::vector<Oid> removed;
  for (const auto& [oid, known] : before.members) {
    if (!now.members.contains(oid) && !evidence.blank_members.contains(oid)) removed.push_back(oid);
  }
  return removed;
}

std::map<Oid, std::string_view> stale_members(const Fingerprint& before, const Fingerprint& now,
                                              const Evidence& evidence) {
  std::map<Oid, std::string_view> verdicts;
  for (const Oid oid : removed_members(before, now, evidence)) {
    // A partitioned member has no file. Its partitions are members too, and are judged instead.
    if (before.members.at(oid).file != 0 && !evidence.follows_ddl)
      verdicts[oid] = reason::partition_removed;
  }
  for (const auto& [oid, member] : now.members) {
    const auto known = before.members.find(oid);
    if (known == before.members.end()) {
      verdicts[oid] = by_new_member(oid, member, evidence);
    } else if (member.attached_by != known->second.attached_by) {
      verdicts[oid] = reason::partition_attached;
    } else if (member.file != known->second.file) {
      verdicts[oid] = by_new_file(oid, before, now, evidence);
    }
  }
  std::erase_if(verdicts, [](const auto& verdict) { return verdict.second.empty(); });
  return verdicts;
}

}  // namespace walcat::catalog
