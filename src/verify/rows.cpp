#include "walcat/verify/rows.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/change/masker.hpp"
#include "walcat/source/snapshot/copy_text.hpp"
#include "walcat/source/snapshot/reader.hpp"

namespace walcat::verify {
namespace {

using Group = std::vector<Check*>;

// Small tables are locked and read together, which saves round trips. A lock is held only while its
// group is read, because DDL would wait for it, and the application for that DDL.
constexpr std::size_t most_tables_in_group = 100;
constexpr std::uint64_t most_rows_in_group = 100'000;

class RowReader {
 public:
  RowReader(pg::Connection& source, target::Reader& target, Comparison& comparison)
      : source_(source),
        target_(target),
        comparison_(comparison),
        takes_bytes_(target.takes_bytes()) {
    source_.query("SAVEPOINT unlocked", "set up the session");
  }

  void read(const Group& group) {
    if (try_to_read(group).empty()) return;
    for (Check* check : group) {
      if (std::string why = try_to_read({check}, /*is_patient=*/true); !why.empty())
        check->result.obstacle = std::move(why);
    }
  }

 private:
  /// Returns why nothing could be read; empty if all could.
  std::string try_to_read(const Group& group, bool is_patient = false) {
    std::optional<source::snapshot::Reader> rows;
    // The short time is less than the server takes to end a migration for a deadlock with us.
    source_.query(fmt::format("ROLLBACK TO unlocked; SET LOCAL lock_timeout = '{}'",
                              is_patient ? "30s" : "500ms"),
                  "set up the session");
    try {
      rows.emplace(source_, parts_of(group));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted || !source_.is_open()) throw;
      return error.kind() == ErrorKind::snapshot_disturbed ? "DDL has changed it meanwhile"
                                                           : printable(error.what());
    }
    for (;; rows.emplace(source_, parts_of(group))) {
      read_source(group, *rows);
      for (Check* check : group) read_target(*check);
      if (!comparison_.end_pass()) return {};
    }
  }

  static std::vector<source::snapshot::Part> parts_of(const Group& group) {
    std::vector<source::snapshot::Part> parts;
    for (const Check* check : group) parts.push_back(check->part);
    return parts;
  }

  void read_source(const Group& group, source::snapshot::Reader& rows) {
    for (auto next = group.begin(); !rows.done();) {
      const std::optional<change::Change> row = rows.next();
      if (!row) {
        if (!rows.done()) source_.waiter().await(rows.watch());
        continue;
      }
      while ((*next)->part.table.get() != row->table) ++next;
      const change::Row& cells = *(row->table->masks_columns ? masker_.masked(*row) : *row).new_row;
      values_.clear();
      for (const Check::Field& field : (*next)->fields)
        values_.push_back(Value::of(cells[field.place], takes_bytes_));
      comparison_.add(**next, Fact::Kind::source, UINT64_MAX, values_);
    }
    comparison_.flush();
  }

  void read_target(Check& check) {
    if (!check.reads_target || check.truncated_at != 0) return;
    std::vector<std::string> names;
    names.reserve(check.fields.size());
    for (const Check::Field& field : check.fields) names.push_back(field.target_name);
    const change::Table shape{.columns = std::vector<change::Column>(names.size())};
    try {
      target_.read(check.target_name, names, [&](std::string_view line) {
        source::snapshot::read_copy_line(line, shape, row_, unescaped_);
        values_.clear();
        for (auto cell = row_.begin(); const Check::Field& field : check.fields) {
          values_.push_back(field.target_name.empty() ? Value::older(field)
                                                      : Value::of(*cell, /*takes_bytes=*/true));
          ++cell;
        }
        comparison_.add(check, Fact::Kind::target, 0, values_);
      });
    } catch (const target::Refusal& refusal) {
      check.result.obstacle = "the target says: " + printable(refusal.what());
    }
  }

  pg::Connection& source_;
  target::Reader& target_;
  Comparison& comparison_;
  bool takes_bytes_;
  change::Masker masker_;
  change::Row row_;
  std::string unescaped_;
  std::vector<Value> values_;
};

}  // namespace

void add_rows(std::span<Check> checks, pg::Connection& source, target::Reader& target,
              Comparison& comparison) {
  RowReader reader{source, target, comparison};
  Group group;
  std::uint64_t rows = 0;
  for (Check& check : checks) {
    if (!check.result.obstacle.empty()) continue;
    rows += check.part.estimated_rows;
    if (!group.empty() && (group.size() == most_tables_in_group || rows > most_rows_in_group)) {
      reader.read(std::exchange(group, {}));
      rows = check.part.estimated_rows;
    }
    group.push_back(&check);
  }
  if (!group.empty()) reader.read(group);
  source.query("ROLLBACK", "end the snapshot");
}

}  // namespace walcat::verify
