#include "walcat/target/postgresql/sequences.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/log.hpp"
#include "walcat/target/postgresql/store.hpp"
#include "walcat/target/sql.hpp"

namespace walcat::target::postgresql {
namespace {

/// A sequence that has not been used since it was set has to be read by itself. More than this many
/// are read only now and then.
constexpr std::size_t most_unused = 100;
constexpr std::uint64_t rounds_between_thorough = 20;

// All sequences, except those that only tables outside the feed have, and those whose position
// is a clear value of a masked column.
constexpr const char* source_sequences_query = R"(
SET LOCAL lock_timeout = '500ms';
SELECT n.nspname, c.relname AS name, seqincrement > 0 AS ascends, seqcycle,
  (SELECT nspname FROM pg_namespace WHERE oid = t.relnamespace) AS table_schema,
  t.relname AS table_name, (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (t.oid, refobjsubid)),
  has_sequence_privilege(seqrelid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AS is_selectable,
  is_readable, CASE WHEN is_readable THEN pg_sequence_last_value(seqrelid) END AS value
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_depend ON (classid, objid, refclassid) = (c.tableoid, c.oid, c.tableoid) AND refobjsubid > 0
LEFT JOIN pg_class t ON t.oid = refobjid, has_sequence_privilege(seqrelid, 'SELECT, USAGE') is_readable
WHERE (c.relpersistence = 'p' OR c.relpersistence = 'u' AND NOT pg_is_in_recovery())
  AND (t.oid IS NULL OR t.oid = ANY ({0}) OR c.oid IN (
    SELECT used.refobjid FROM pg_attrdef d
    JOIN pg_depend used ON (used.classid, used.objid) = (d.tableoid, d.oid) WHERE adrelid = ANY ({0})))
  AND NOT EXISTS (
    SELECT FROM pg_attribute a LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
    LEFT JOIN pg_depend used ON (used.classid, used.objid) = (d.tableoid, d.oid)
    WHERE (attrelid, attname) IN (VALUES (0::oid, ''::name){1})
      AND (used.refobjid = c.oid OR (attrelid, attnum) = (t.oid, pg_depend.refobjsubid))))";

// In the target, the column may own or use a sequence of another name, and after a rename it may
// have two. It returns a row for each name.
constexpr const char* target_sequences_query = R"(
SELECT ARRAY(
  SELECT seqrelid::regclass FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
  JOIN pg_attribute a ON (attrelid, a.attname) = (t.oid, asked.attname::name)
  CROSS JOIN LATERAL (
    SELECT objid FROM pg_depend
    WHERE (classid, refclassid, refobjid, refobjsubid) = (t.tableoid, t.tableoid, t.oid, attnum)
    UNION SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON (classid, objid) = (d.tableoid, d.oid)
    WHERE (adrelid, adnum, refclassid) = (t.oid, attnum, t.tableoid)) used (oid)
  JOIN pg_sequence ON seqrelid = used.oid
  WHERE (nspname, relname) = (table_schema::name, table_name::name)
  UNION
  SELECT c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE (nspname, relname, relkind) = (schema::name, name::name, 'S')) AS sequences
FROM unnest($1, $2, $3, $4, $5) WITH ORDINALITY asked (schema, name, table_schema, table_name, attname, place)
ORDER BY place)";

std::vector<Oid> tables_of(const TableRecords& records) {
  std::vector<Oid> tables;
  for (const auto& [name, record] : records.all()) {
    if (record.state == TableRecord::State::kept) continue;
    tables.push_back(record.table->oid);
    for (const Definition::Ancestor& ancestor : record.table->ancestors)
      tables.push_back(ancestor.oid);
  }
  return tables;
}

/// Further rows for VALUES.
std::string masked_columns_of(const TableRecords& records) {
  std::string rows;
  for (const auto& [name, record] : records.all()) {
    const Definition& table = record.side ? *record.side : *record.table;
    for (const Column& column : table.columns) {
      if (column.mask == 0) continue;
      rows += fmt::format(", ({}, {})", table.oid, literal(column.name));
      for (const Definition::Ancestor& ancestor : table.ancestors)
        rows += fmt::format(", ({}, {})", ancestor.oid, literal(column.name));
    }
  }
  return rows;
}

}  // namespace

void Sequences::follow(const TableRecords& records, bool is_last) {
  std::vector<Sequence> sequences;
  const bool is_thorough = is_last || rounds_++ % rounds_between_thorough == 0;
  if (is_thorough) given_.clear();  // The target may have new sequences.
  try {
    sequences = read_source(records, is_thorough);
  } catch (const Error& error) {
    if (is_last || error.kind() == ErrorKind::interrupted) throw;
    // The stream reports a source that is away.
    if (error.kind() != ErrorKind::disconnected)
      warn(printable(error.what()), "walcat keeps trying.");
  }
  std::erase_if(sequences, [&](const Sequence& sequence) {
    const auto given = given_.find(sequence.name);
    return sequence.position.first.empty() ||
           (given != given_.end() && given->second == sequence.position);
  });
  if (sequences.empty()) return;
  session_.move_to({});
  session_.begin();
  try {
    advance(sequences);
  } catch (const Refusal& refusal) {
    const std::string message =
        fmt::format("could not set the target's sequences: {}", printable(refusal.what()));
    if (is_last) throw Error{ErrorKind::rejected, message};
    warn(message);
    session_.query("ROLLBACK");
  }
  for (const std::string& omission : session_.take_omissions()) warn(omission);
}

Sequences::Positions Sequences::read_positions(const TableRecords& records) {
  Positions positions;
  for (const Sequence& sequence : read_source(records, /*is_thorough=*/true))
    positions[sequence.name] = sequence.position;
  return positions;
}

std::vector<Sequences::Sequence> Sequences::read_source(const TableRecords& records,
                                                        bool is_thorough) {
  const Rows rows =
      source_.query(fmt::format(source_sequences_query,
                                fmt::format("'{{{}}}'::oid[]", fmt::join(tables_of(records), ",")),
                                masked_columns_of(records)),
                    "read the sequences");
  std::vector<Sequence> sequences;
  std::vector<std::string> unused;
  for (int row = 0; row < rows.size(); ++row) {
    Sequence& sequence = sequences.emplace_back(
        Sequence{rows.name(row),
                 {rows.text("table_schema", row), rows.text("table_name", row)},
                 rows.text("attname", row),
                 rows->is_true("ascends", row),
                 {rows.text("value", row), true},
                 rows->is_true("seqcycle", row)});
    if (!rows->is_true("is_readable", row)) {
      const bool is_owned = !sequence.column.empty();
      warn(fmt::format("the source's role may not read sequence {}, so the target's {}",
                       quoted(sequence.name),
                       is_owned ? "goes by its column's values" : "does not follow it"),
           "--cutover needs that right. Run there: GRANT SELECT ON ALL SEQUENCES IN SCHEMA ... TO "
           "that role.");
      if (is_owned && is_thorough) {
        sequence.position.first =
            fmt::format("(SELECT {}({}) FROM {})", sequence.ascends ? "max" : "min",
                        identifier(sequence.column), identifier(sequence.table));
      }
    } else if (sequence.position.first.empty() && rows->is_true("is_selectable", row)) {
      unused.push_back(fmt::format("SELECT {} AS place, last_value, is_called FROM {}", row,
                                   identifier(sequence.name)));
    }
  }
  if (unused.size() > most_unused && !is_thorough) return sequences;
  for (std::span rest{unused}; !rest.empty();) {
    const auto some = rest.first(std::min(rest.size(), most_unused));
    const Rows more = source_.query(
        fmt::format("SET LOCAL lock_timeout = '500ms'; {}", fmt::join(some, " UNION ALL ")),
        "read the sequences");
    for (int row = 0; row < more.size(); ++row) {
      sequences.at(more->number<std::size_t>("place", row).value_or(0)).position = {
          more.text("last_value", row), more->is_true("is_called", row)};
    }
    rest = rest.subspan(some.size());
  }
  return sequences;
}

void Sequences::advance(const std::vector<Sequence>& sequences) {
  std::array<std::vector<std::string>, 5> names;
  for (const auto& [name, table, column, ascends, position, cycles] : sequences) {
    for (std::size_t part = 0;
         const auto& text : {name.schema, name.name, table.schema, table.name, column})
      names.at(part++).push_back(text);
  }
  const Rows rows = session_.query(target_sequences_query, {names.begin(), names.end()});
  Positions given;
  for (int row = -1; const Sequence& sequence : sequences) {
    const auto& [value, is_called] = sequence.position;
    for (const std::string& name : rows.list("sequences", ++row)) {
      if (parse_number<std::int64_t>(value)) given[sequence.name] = sequence.position;
      const std::string set = fmt::format(
          "SELECT setval({0}, {1}, {2}) FROM {3} "
          "WHERE (last_value::numeric * {4}, is_called) < (({1})::numeric * {4}, {2}) OR {5}",
          literal(name), value, is_called, name, sequence.ascends ? 1 : -1,
          wraps_around_ && sequence.cycles);
      // The source's sequence may have been made wider together with its column.
      session_.send(
          Statements{Statement{{set, fmt::format("ALTER SEQUENCE {} AS bigint; {}", name, set)},
                               fmt::format("the position of sequence {}", quoted(sequence.name))}});
    }
  }
  session_.query("COMMIT");
  given.merge(given_);
  given_ = std::move(given);
}

void Sequences::warn(const std::string& message, const std::string& hint) {
  if (warnings_.insert(message).second) log::write(log::Level::warning, message, hint);
}

}  // namespace walcat::target::postgresql
