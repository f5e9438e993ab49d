#include "walcat/target/duckdb/rows.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"

namespace walcat::target::duckdb {

namespace {

class RowWriter {
 public:
  RowWriter(Session& session, Draft& draft, const Definition& table, const Effect& effect)
      : session_(session), draft_(draft), table_(table), effect_(effect) {
    for (const Column& column : table.sent_columns()) {
      const Field& field = fields_.emplace_back(Field{fields_.size(), draft.column(column.name)});
      if (column.in_key || !table.has_key()) identifying_.push_back(field);
    }
  }

  bool write() {
    if (effect_.truncates) draft_.clear();
    const bool has_found_all =
        (effect_.deleted.empty() && effect_.updated.empty()) || replace_rows();
    if (effect_.inserted.empty()) return has_found_all;
    const std::string staged = stage([&] {
      begin({}, fields_);
      return std::ranges::all_of(effect_.inserted, [&](Row row) {
        session_.stage().add_row();
        return add(row, fields_);
      });
    });
    draft_.insert("SELECT * EXCLUDE (part) FROM " + staged);
    return has_found_all;
  }

 private:
  struct Field {
    /// Among the sent columns.
    std::size_t place = 0;
    const Draft::Column* column = nullptr;
  };
  using Fields = std::vector<Field>;

  static std::string old_name(const Field& field) { return "old_" + field.column->id; }

  void begin(const Fields& old_ones, const Fields& new_ones) {
    std::vector<Stage::Column> columns;
    for (const Field& field : old_ones) columns.push_back({old_name(field), field.column->type});
    for (const Field& field : new_ones) columns.push_back({field.column->id, field.column->type});
    session_.stage().begin(std::move(columns));
  }

  /// False if a value does not fit.
  bool add(Row row, const Fields& fields) {
    return std::ranges::all_of(fields, [&](const Field& field) {
      misfit_ = field.column;
      return session_.stage().add(row.empty() ? std::nullopt
                                              : effect_.batch->text(row[field.place]));
    });
  }

  /// Returns the subquery for the rows.
  std::string stage(const auto& add_rows) {
    while (!add_rows()) {
      log::warn(
          "column \"{}\" of table {} becomes VARCHAR, because it has a value that {} cannot hold",
          printable(misfit_->name), quoted(table_.name), misfit_->type.name);
      draft_.widen(*misfit_);
    }
    return session_.stage().finish();
  }

  /// The deleted rows are part 0, and each group of updates is a further part.
  bool stage_sought() {
    const Fields& new_ones = effect_.updated.empty() ? Fields{} : fields_;
    begin(identifying_, new_ones);
    const auto add_pair = [&](std::size_t part, Row before, Row after) {
      session_.stage().add_row(part);
      return add(before, identifying_) && add(after, new_ones);
    };
    if (!std::ranges::all_of(effect_.deleted, [&](Row row) { return add_pair(0, row, {}); }))
      return false;
    for (std::size_t part = 1; const auto& [is_set, updates] : effect_.updated) {
      for (std::size_t index = 0; index < updates.before.size(); ++index) {
        if (!add_pair(part, updates.before[index], updates.after[index])) return false;
      }
      ++part;
    }
    return true;
  }

  /// The parts whose updates set the column.
  std::vector<std::size_t> parts_that_set(const Draft::Column& column) const {
    std::vector<std::size_t> parts;
    const auto field = std::ranges::find(fields_, &column, &Field::column);
    for (std::size_t part = 1; const auto& [is_set, updates] : effect_.updated) {
      if (field != fields_.end() && is_set[field->place]) parts.push_back(part);
      ++part;
    }
    return parts;
  }

  // Takes the rows out, and puts the updated ones back. An UPDATE would have DuckDB write each
  // touched row group again.
  bool replace_rows() {
    const std::string sought =
        session_.make_scratch("FROM " + stage([&] { return stage_sought(); }));
    std::vector<const Draft::Column*> key;
    std::vector<const Draft::Column*> wanted;
    std::vector<std::string> values;
    for (const Draft::Column& column : draft_.columns()) {
      const std::vector<std::size_t> parts = parts_that_set(column);
      const bool in_key =
          table_.has_key() && std::ranges::count(identifying_, &column, &Field::column) > 0;
      if (in_key) key.push_back(&column);
      const bool is_read = in_key || !table_.has_key() || parts.size() < effect_.updated.size();
      if (is_read) wanted.push_back(&column);
      if (parts.empty() || !is_read) {
        values.push_back((parts.empty() ? "r." : "s.") + column.id);
      } else {
        values.push_back(fmt::format("if(s.part IN ({0}), s.{1}, r.{1}) AS {1}",
                                     fmt::join(parts, ", "), column.id));
      }
    }
    const auto equality = [](const Field& field) {
      return fmt::format("r.{} IS NOT DISTINCT FROM s.{}", field.column->id, old_name(field));
    };
    const std::string condition = listed(identifying_, equality, " AND ");
    const std::string taken = draft_.take(sought, condition, key, wanted);

    // Equal rows are numbered, so that each sought row is paired with a row of its own. Without a
    // key, the rows that are left over go back as they are.
    const auto numbered = [&](const std::string& rows, const auto& name_of, const char* order) {
      return fmt::format("(SELECT *, row_number() OVER (PARTITION BY {} {}) AS nth FROM {})",
                         listed(identifying_, name_of), order, rows);
    };
    const std::string pairs = fmt::format(
        "{} r {} JOIN {} s ON {} AND r.nth = s.nth",
        numbered(
            taken, [](const Field& field) { return field.column->id; }, ""),
        table_.has_key() ? "" : "LEFT", numbered(sought, old_name, "ORDER BY part"), condition);
    if (!effect_.updated.empty() || !table_.has_key()) {
      draft_.insert(fmt::format("SELECT {} FROM {} WHERE s.part IS DISTINCT FROM 0",
                                fmt::join(values, ", "), pairs));
    }
    const bool has_found_all =
        !effect_.finds_all_rows ||
        session_.is_true(fmt::format("(SELECT count(s.part) FROM {0}) = (SELECT count(*) FROM {1}) "
                                     "AND (SELECT count(*) FROM {2}) {3} "
                                     "(SELECT count(*) FROM {1})",
                                     pairs, sought, taken, table_.has_key() ? "=" : ">="));
    session_.run(fmt::format("DROP TABLE {}; DROP TABLE {}", sought, taken));
    return has_found_all;
  }

  Session& session_;
  Draft& draft_;
  const Definition& table_;
  const Effect& effect_;
  Fields fields_;
  Fields identifying_;
  /// The column of the last value that was staged.
  const Draft::Column* misfit_ = nullptr;
};

}  // namespace

bool write_rows(Session& session, Draft& draft, const Definition& table, const Effect& effect) {
  return RowWriter{session, draft, table, effect}.write();
}

}  // namespace walcat::target::duckdb
