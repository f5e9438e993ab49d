#include "walcat/target/postgresql/rows.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/target/sql.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::target::postgresql {
namespace {

/// COPY is quicker for each row, but costs round trips of its own.
constexpr std::size_t fewest_copied_rows = 2000;
/// For fewer rows, the planner uses an index by itself.
constexpr std::size_t fewest_hashed_rows = 100;
constexpr const char* other_joins =
    "SELECT set_config('enable_hashjoin', $1, true), set_config('enable_mergejoin', $1, true)";
constexpr std::size_t copy_block = std::size_t{64} << 10U;

/// The column of the table "t", or with a prefix that of the source "s", in its base type.
std::string value_of(const auto& field, const std::string& prefix) {
  const Layout::Column& column = *field.column;
  if (!prefix.empty()) return fmt::format("s.{}{}::{}", prefix, field.place, column.base_type);
  return fmt::format("t.{}{}", identifier(column.name),
                     column.is_domain ? "::" + column.base_type : "");
}

}  // namespace

Layout side_layout(const Definition& table, const std::string& name) {
  Layout layout{.name = name};
  for (auto count = std::ranges::distance(table.sent_columns()); count > 0; --count) {
    layout.columns.push_back(
        {.name = fmt::format("n{}", layout.columns.size()), .base_type = "text", .equals = "="});
  }
  return layout;
}

std::string side_creation(const Definition& table, const std::string& name) {
  std::vector<std::string> columns;
  std::vector<std::string> key;
  for (const Column& column : table.sent_columns()) {
    if (column.in_key) key.push_back(fmt::format("n{}", columns.size()));
    columns.push_back(fmt::format("n{} text COLLATE \"C\"", columns.size()));
  }
  if (!key.empty()) columns.push_back(fmt::format("UNIQUE ({})", fmt::join(key, ", ")));
  // Without an identity, a publication of all tables in the target would forbid deletes.
  return fmt::format(
      "DROP TABLE IF EXISTS {0}; CREATE TABLE {0} ({1}); ALTER TABLE {0} REPLICA IDENTITY FULL",
      name, fmt::join(columns, ", "));
}

RowWriter::RowWriter(Session& session, const Definition& table, const Layout& layout, bool is_side)
    : session_(session),
      layout_(layout),
      has_key_(table.has_key()),
      has_key_index_(has_key_ && (is_side || layout.is_unique_by(table.key()))) {
  std::size_t place = 0;
  for (const Column& sent : table.sent_columns()) {
    const Field field{place, is_side ? &layout.columns[place] : layout.column(sent.name)};
    ++place;
    if (field.column == nullptr) continue;
    const bool is_written = field.column->generation.empty();
    if (is_written) written_.push_back(field);
    if (has_key_ ? sent.in_key : is_written) identifying_.push_back(field);
  }
}

void RowWriter::write(const Effect& effect, const std::function<void()>& on_miss) {
  const Batch& batch = *effect.batch;
  const auto expect = [&](std::size_t count) -> Session::Handler {
    if (!effect.finds_all_rows) return {};
    return [count, on_miss](const Rows& rows) {
      if (rows->affected_rows() != count) on_miss();
    };
  };
  // Unlike TRUNCATE, this leaves the rows to older snapshots, and waits for no reader.
  if (effect.truncates) session_.send("DELETE FROM " + layout_.only());
  // The planner cannot tell that the given keys are distinct, and would hash the whole table.
  std::size_t sought = effect.deleted.size();
  for (const auto& [is_set, updates] : effect.updated) sought += updates.before.size();
  const bool forces_index = has_key_index_ && sought >= fewest_hashed_rows;
  if (forces_index) session_.send(other_joins, {"off"});
  if (!effect.deleted.empty()) {
    auto [from, parameters] = source_of(batch, effect.deleted, identifying_, {}, {});
    session_.send(fmt::format("DELETE FROM {} t USING {} WHERE {}", layout_.only(), found(from),
                              matches("o")),
                  std::move(parameters), expect(effect.deleted.size()));
  }
  for (const auto& [is_set, updates] : effect.updated) {
    Fields set = written_;
    std::erase_if(set, [&, &mask = is_set](const Field& field) { return !mask[field.place]; });
    auto [from, parameters] = source_of(batch, updates.before, identifying_, updates.after, set);
    session_.send(update(set, found(from)), std::move(parameters), expect(updates.before.size()));
  }
  if (forces_index) session_.send(other_joins, {"on"});
  if (effect.inserted.size() >= fewest_copied_rows && !written_.empty()) {
    copy(batch, effect.inserted);
  } else if (!effect.inserted.empty()) {
    auto [from, parameters] = source_of(batch, {}, {}, effect.inserted, written_);
    session_.send(insertion(from), std::move(parameters));
  }
}

void RowWriter::take_rows_of(const std::string& side) {
  const std::string table = layout_.only();
  // Old rows may have a new key twice, so only a unique index lets the key pair the rows.
  if (!has_key_index_) {
    const std::string numbered = numbered_rows(side + " s", "n", /*of_all=*/true);
    session_.send(fmt::format(
        "{} DELETE FROM {} t USING had s WHERE t.tableoid = s.relation AND t.ctid = s.place "
        "AND NOT EXISTS (SELECT FROM given WHERE given.image = s.image AND given.nth = s.nth)",
        numbered, table));
    session_.send(numbered + ' ' +
                  insertion("given s WHERE NOT EXISTS ("
                            "SELECT FROM had WHERE had.image = s.image AND had.nth = s.nth)"));
    return;
  }
  // The planner may know nothing of either table's size.
  session_.send("SET LOCAL enable_nestloop = off");
  session_.send(fmt::format("DELETE FROM {} t WHERE NOT EXISTS (SELECT FROM {} s WHERE {})", table,
                            side, matches("n")));
  session_.send(replacement(
      written_, side + " s",
      fmt::format("{} AND {} <> {}", matches("n"), image(written_, ""), image(written_, "n"))));
  session_.send(insertion(
      fmt::format("{} s WHERE NOT EXISTS (SELECT FROM {} t WHERE {})", side, table, matches("n"))));
  session_.send("SET LOCAL enable_nestloop = on");
}

RowWriter::Source RowWriter::source_of(const Batch& batch, const std::vector<Row>& before,
                                       const Fields& old_ones, const std::vector<Row>& after,
                                       const Fields& new_ones) {
  Source source;
  std::vector<std::string> arrays;
  std::vector<std::string> names;
  const auto add = [&](const std::vector<Row>& rows, const Fields& fields, char prefix) {
    for (const Field& field : fields) {
      TextArray array{rows.size()};
      for (const Row row : rows) array.add(batch.text(row[field.place]));
      source.parameters.emplace_back(std::move(array));
      arrays.push_back(fmt::format("${}", source.parameters.size()));
      names.push_back(fmt::format("{}{}", prefix, field.place));
    }
  };
  add(before, old_ones, 'o');
  add(after, new_ones, 'n');
  source.from =
      arrays.empty()
          ? fmt::format("generate_series(1, {}) s", std::max(before.size(), after.size()))
          : fmt::format("unnest({}) s ({})", fmt::join(arrays, ", "), fmt::join(names, ", "));
  return source;
}

// Rows are compared as text, because some types have no equality, and others call values equal that
// are not the same.
std::string RowWriter::image(const Fields& fields, const std::string& prefix) {
  return fmt::format("ROW({})::text COLLATE \"C\"",
                     listed(fields, [&](const Field& field) { return value_of(field, prefix); }));
}

// Numbers equal rows on both sides, so that each given row is paired with a row of its own.
std::string RowWriter::numbered_rows(const std::string& source, const std::string& prefix,
                                     bool of_all) const {
  constexpr const char* numbered = "SELECT *, row_number() OVER (PARTITION BY image) AS nth FROM";
  return fmt::format(
      "WITH given AS ({0} (SELECT s.*, {1} AS image FROM {2}) s), had AS ({0} (SELECT t.tableoid "
      "AS "
      "relation, t.ctid AS place, {3} AS image FROM {4} t) t{5})",
      numbered, image(written_, prefix), source, image(written_, ""), layout_.only(),
      of_all ? "" : " WHERE image IN (SELECT image FROM given)");
}

std::string RowWriter::found(const std::string& source) const {
  if (has_key_) return source;
  return fmt::format("({} SELECT * FROM given JOIN had USING (image, nth)) s",
                     numbered_rows(source, "o", /*of_all=*/false));
}

std::string RowWriter::matches(const std::string& prefix) const {
  if (!has_key_) return "t.tableoid = s.relation AND t.ctid = s.place";
  const auto equality = [&](const Field& field) {
    return fmt::format("{} {} {}", value_of(field, ""), field.column->equals,
                       value_of(field, prefix));
  };
  return listed(identifying_, equality, " AND ");
}

std::string RowWriter::insertion(const std::string& source) const {
  const std::string names =
      listed(written_, [](const Field& field) { return identifier(field.column->name); });
  return fmt::format("INSERT INTO {} {} OVERRIDING SYSTEM VALUE SELECT {} FROM {}", layout_.name,
                     names.empty() ? "" : '(' + names + ')',
                     listed(written_, [](const Field& field) { return value_of(field, "n"); }),
                     source);
}

// An update as a delete and an insert. Counting the deleted rows first makes the server delete them
// all before it inserts any, so no unique index is broken on the way.
std::string RowWriter::replacement(const Fields& set, const std::string& source,
                                   const std::string& condition) const {
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (const Layout::Column& column : layout_.columns) {
    if (!column.generation.empty()) continue;
    const auto field = std::ranges::find(set, &column, &Field::column);
    names.push_back(identifier(column.name));
    values.push_back(field != set.end() ? value_of(*field, "n") : "t." + names.back());
  }
  return fmt::format(
      "WITH gone AS (DELETE FROM {} t USING {} WHERE {} RETURNING {}) INSERT INTO {} ({}) "
      "OVERRIDING SYSTEM VALUE SELECT * FROM gone WHERE (SELECT count(*) FROM gone) > 0",
      layout_.only(), source, condition, fmt::join(values, ", "), layout_.name,
      fmt::join(names, ", "));
}

std::string RowWriter::update(const Fields& set, const std::string& source) const {
  const std::string condition = matches("o");
  if (set.empty())
    return fmt::format("SELECT FROM {} t, {} WHERE {}", layout_.only(), source, condition);
  // UPDATE cannot set a column that is GENERATED ALWAYS AS IDENTITY.
  if (std::ranges::any_of(set, [](const Field& field) { return field.column->identity == 'a'; }))
    return replacement(set, source, condition);
  const auto assignment = [](const Field& field) {
    return fmt::format("{} = {}", identifier(field.column->name), value_of(field, "n"));
  };
  return fmt::format("UPDATE {} t SET {} FROM {} WHERE {}", layout_.only(), listed(set, assignment),
                     source, condition);
}

void RowWriter::copy(const Batch& batch, const std::vector<Row>& rows) {
  auto next = rows.begin();
  const auto more = [&](std::string& block) {
    for (; next != rows.end() && block.size() < copy_block; ++next) {
      for (const Field& field : written_) {
        value::append_copy_field(block, batch.text((*next)[field.place]));
        block += '\t';
      }
      block.back() = '\n';
    }
    return next != rows.end();
  };
  session_.copy(
      fmt::format(
          "COPY {} ({}) FROM STDIN", layout_.name,
          listed(written_, [](const Field& field) { return identifier(field.column->name); })),
      more);
}

}  // namespace walcat::target::postgresql
