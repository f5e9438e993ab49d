#include "walcat/target/writer.hpp"

#include <unordered_map>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/catalog/proofs.hpp"
#include "walcat/format/plans.hpp"

namespace walcat::target {
namespace {

using change::Cell;

class Writer final : public change::Formatter {
 public:
  Writer(const change::FilterSettings& filter, const change::Context& context, Batcher& out)
      : filter_(filter), context_(context), out_(out) {}

  void begin(const change::Transaction& transaction) override {
    is_backfill_ = transaction.is_backfill;
  }
  void message(const change::Message& /*message*/) override {}
  void commit(const change::Transaction& /*transaction*/) override {}

  void change(const change::Change& change) override {
    Plan& plan = plan_for(*change.table);
    if (change.op == change::Op::truncate) {
      out_.add(plan.definition, {.op = Edit::Op::truncate});
      return;
    }
    const bool is_whole = change.new_row == nullptr || check_new_row(*change.new_row, plan);
    Edit edit{.op = op_of(change, is_whole), .before = out_.begin_row()};
    if (change.old_row != nullptr) add_old_row(change, plan);
    edit.after = change.new_row != nullptr ? out_.begin_row() : edit.before;
    if (change.new_row != nullptr) add_new_row(change, plan);
    out_.add(plan.definition, edit);
  }

  void notice(const change::Notice& notice) override {
    Step step{.kind = kind_of(notice),
              .name = notice.table,
              .reason = notice.reason,
              .partitions = notice.partitions,
              .has_doubtful_bounds = notice.has_doubtful_bounds};
    if (notice.definition) step.table = plan_for(*notice.definition).definition;
    out_.add(std::move(step));
  }

  void describe(const change::Table& table) override {
    out_.add(
        {.kind = Step::Kind::describe, .name = table.name, .table = plan_for(table).definition});
  }

 private:
  struct Plan {
    std::shared_ptr<const Definition> definition;
    bool has_key = false;
    /// For each of the table's columns, whether the definition has it as NOT NULL.
    std::vector<bool> not_null;
  };

  Plan& plan_for(const change::Table& table) {
    return plans_.of(table, [&] {
      Definition definition = define(table, is_backfill_, filter_, context_.catalog());
      Plan plan{.has_key = definition.has_key()};
      for (const change::Column& column : table.columns) {
        const Column* const defined = definition.column(column.number());
        plan.not_null.push_back(defined != nullptr && defined->properties.not_null);
      }
      // The server describes a table far more often than it changes, and equal definitions let the
      // edits stay in one step.
      auto& last = last_definitions_.get(table.oid, [] { return nullptr; });
      if (!last || *last != definition) last = std::make_shared<Definition>(std::move(definition));
      plan.definition = last;
      last_definitions_.trim();
      return plan;
    });
  }

  Edit::Op op_of(const change::Change& change, bool is_whole) const {
    if (change.op == change::Op::remove) return Edit::Op::remove;
    // An insert that lacks values is an update that has brought the row into a row filter.
    if (change.op == change::Op::update || !is_whole) return Edit::Op::update;
    return is_backfill_ ? Edit::Op::read : Edit::Op::insert;
  }

  static Step::Kind kind_of(const change::Notice& notice) {
    using enum change::Notice::Kind;
    namespace reason = catalog::reason;
    if (notice.kind == begin) return Step::Kind::begin_copy;
    if (notice.kind == end) return Step::Kind::end_copy;
    if (notice.kind == partitions_removed) return Step::Kind::partitions_removed;
    const bool has_left = notice.reason == reason::dropped || notice.reason == reason::renamed ||
                          notice.reason == reason::unpublished;
    return has_left ? Step::Kind::gone : Step::Kind::stale;
  }

  /// Returns whether the row has all of its values.
  bool check_new_row(const change::Row& row, Plan& plan) const {
    bool is_whole = true;
    for (const Cell& cell : row) {
      if (cell.state == Cell::State::unchanged) is_whole = false;
      if (cell.state == Cell::State::null && plan.not_null[cell.column->index])
        allow_null(*cell.column, plan);
      if (!cell.is_lossy || out_.takes_bytes()) continue;
      throw Error{
          ErrorKind::refused,
          fmt::format("column \"{}\" of table {} has bytes that are not valid in the "
                      "source's encoding, or that Unicode lacks",
                      printable(cell.column->name), quoted(plan.definition->name)),
          "Give a PostgreSQL target the source's encoding, or say with --encoding what a SQL_ASCII "
          "database holds, or leave the column out with --exclude-column."};
    }
    return is_whole;
  }

  // The catalog shows today's NOT NULL, which may be newer than the change.
  static void allow_null(const change::Column& column, Plan& plan) {
    auto relaxed = std::make_shared<Definition>(*plan.definition);
    std::ranges::find(relaxed->columns, column.number(), &Column::number)->properties.not_null =
        false;
    plan.definition = std::move(relaxed);
    plan.not_null[column.index] = false;
  }

  void add_old_row(const change::Change& change, const Plan& plan) {
    auto next = change.old_row->begin();
    for (const change::Column& column : change.table->columns) {
      if (column.hidden) continue;
      const bool is_sent = next != change.old_row->end() && next->column == &column;
      const Cell* const cell = is_sent ? &*next++ : nullptr;
      out_.add_value(column.in_key || !plan.has_key ? cell : nullptr);
    }
  }

  void add_new_row(const change::Change& change, const Plan& plan) {
    for (const Cell& cell : *change.new_row) {
      // The values that identify the row have to be there, even if they are unchanged.
      const bool identifies = cell.column->in_key || !plan.has_key;
      const Cell* const known = identifies ? with_value(cell, change.old_row) : nullptr;
      out_.add_value(known != nullptr ? known : &cell);
    }
  }

  const change::FilterSettings& filter_;
  change::Context context_;
  Batcher& out_;
  bool is_backfill_ = false;
  format::Plans<Plan> plans_;
  plugin::TableCache<Oid, std::shared_ptr<const Definition>> last_definitions_;
};

}  // namespace

const format::Format& tables_format() {
  static const format::Format tables{
      .name = "tables",
      .abilities = {.has_rows = true, .backfills = true},
      .needs_descriptions = true,
      .names_partition_roots = true,
      .plugin_hint = "Create the slot with --publication=NAME.",
      .styles = value::Styles::portable,
      .effects_of =
          [](const plugin::Options& /*options*/) {
            return format::OptionEffects{
                .wants_table = [](const std::string& schema, const std::string& /*table*/) {
                  return schema != own_schema;
                }};
          },
      .needs =
          [](const format::Settings& /*settings*/) {
            return change::TableNeeds{.keys = true,
                                      .relation = true,
                                      .type_names = true,
                                      .defaults = true,
                                      .styles = value::Styles::portable};
          }};
  return tables;
}

std::unique_ptr<change::Formatter> make_writer(const change::FilterSettings& filter,
                                               const change::Context& context, Batcher& out) {
  return std::make_unique<Writer>(filter, context, out);
}

}  // namespace walcat::target
