#include "walcat/target/duckdb/database.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/log.hpp"
#include "walcat/target/duckdb/ddl.hpp"
#include "walcat/target/duckdb/drafts.hpp"
#include "walcat/target/duckdb/reader.hpp"
#include "walcat/target/duckdb/rows.hpp"
#include "walcat/target/duckdb/session.hpp"
#include "walcat/target/duckdb/store.hpp"
#include "walcat/target/duckdb/upkeep.hpp"
#include "walcat/target/sql.hpp"
#include "walcat/target/writer.hpp"

namespace walcat::target::duckdb {

namespace {

/// Fewer and larger commits make fewer files. The rows wait in DuckDB's memory meanwhile.
constexpr std::size_t bytes_per_commit = std::size_t{256} << 20U;

bool holds_columns(const Draft& draft, const Definition& table) {
  return std::ranges::all_of(table.sent_columns(), [&](const Column& column) {
    return draft.column(column.name) != nullptr;
  });
}

class Duckdb final : public Database {
 public:
  Duckdb(const Settings& settings, std::string slot, std::unique_ptr<Site> site, Waiter& waiter)
      : slot_(std::move(slot)), session_(settings, std::move(site), waiter) {
    without_retry([&] { session_.require_usable(); });
  }

  bool takes_bytes() const override { return false; }

  // The slot keeps a second walcat out, and each commit checks that no other has come between.
  Contents claim() override {
    Contents contents = without_retry([&] { return store_.read(); });
    session_.close();
    contents.bytes_per_commit = bytes_per_commit;
    return contents;
  }

  Examination examine(Tables tables) override {
    return without_retry([&] {
      const Contents contents = store_.read();
      Examination result{.has_position = contents.stored.has_value()};
      for (const std::string& statement : store_.installation()) result.script += statement + ";\n";
      std::set<std::string> schemas;
      for (const Definition* table : tables) {
        if (drafts_.stored(table->name) == nullptr &&
            contents.records.find(table->oid) == nullptr &&
            schemas.insert(table->name.schema).second)
          result.script +=
              fmt::format("CREATE SCHEMA IF NOT EXISTS {};\n", identifier(table->name.schema));
        std::ranges::copy(examine(*table, contents.records, result.script),
                          std::back_inserter(result.findings));
      }
      return result;
    });
  }

  void begin_batch() override {
    drafts_.begin_batch();
    saved_before_batch_ = saved_;
  }

  void move_to(Place place) override { session_.move_to(place); }

  bool end_batch(bool is_last) override {
    if (!misses_.empty()) return false;
    drafts_.end_batch();
    if (!is_last) session_.release();
    return true;
  }

  void undo_batch() override {
    drafts_.undo_batch();
    saved_ = saved_before_batch_;
  }

  std::vector<Place> take_misses() override { return std::exchange(misses_, {}); }

  void save(const Name& name, const TableRecord* record) override {
    saved_.insert_or_assign(name, record != nullptr ? std::optional{*record} : std::nullopt);
  }

  void commit(const ResumePoint& point, const SourceStates& changes) override {
    if (store_.has_position() && saved_.empty() && !drafts_.has_changes()) {
      store_.move_bookmark(point, changes);
    } else {
      drafts_.prepare_commit();
      store_.commit(point, changes, std::exchange(saved_, {}), [&] { drafts_.write(); });
      if (session_.settings().is_lake())
        keep_up(session_, store_.commits(), std::bind_front(&Store::is_own, &store_));
    }
    drafts_.forget();
    session_.close();
  }

  void look_ahead(std::span<const Name> /*used*/, Tables /*copied*/) override {}
  bool exists(const Name& name) override { return drafts_.find(name) != nullptr; }

  bool has_columns(const Definition& table) override {
    const Draft* const draft = drafts_.find(table.name);
    return draft != nullptr && holds_columns(*draft, table);
  }

  bool has_type(const Name& name, const Column& column) override {
    using enum Type::Kind;
    const Draft* const draft = drafts_.find(name);
    const Draft::Column* const present = draft != nullptr ? draft->column(column.name) : nullptr;
    if (present == nullptr || present->type != Type::of(column) || present->type.is_list ||
        (draft->base() && present->stored_name != column.name))
      return false;
    if (present->type.kind == text)
      return column.base_type == "text" || column.base_type.starts_with("character varying");
    return std::ranges::count(std::array{boolean, integer, decimal, date, timestamp, uuid},
                              present->type.kind) > 0;
  }

  // DuckDB dates no row, so the rows themselves tell whether anyone has written since.
  std::uint64_t identity_of(const Name& name) override {
    const Draft* const draft = drafts_.find(name);
    if (draft == nullptr) return 0;
    return session_
        .row(fmt::format("SELECT json_array((coalesce(sum(hash({})), 0) % (1::BIGINT << "
                         "62))::BIGINT + 1) FROM {}",
                         listed(draft->columns(), &Draft::Column::id), draft->rows()))
        .at(0);
  }

  std::int64_t count_rows(const Name& name) override {
    return session_.row("SELECT json_array(count(*)) FROM " + drafts_.edit(name).rows()).at(0);
  }

  bool has_rows_outside(const Name& name, std::span<const Name> /*partitions*/) override {
    return session_.is_true(fmt::format("EXISTS {}", drafts_.find(name)->rows()));
  }

  bool adopt(const Definition& table) override {
    const bool has_rows = has_rows_outside(table.name, {});
    pg::act_on(admit(table, has_rows));
    return has_rows;
  }

  void create(const Definition& table) override {
    pg::act_on(find_bad_name(drafts_, table.name));
    pg::act_on(find_bad_columns(table));
    drafts_.add(draft_of(session_, table.name, table));
  }

  bool can_rename(const Name& from, const Name& to) override {
    return find_bad_name(drafts_, to, from).empty();
  }

  void rename(const Name& from, const Name& to) override {
    pg::act_on(find_bad_name(drafts_, to, from));
    Draft draft = drafts_.edit(from);
    draft.rename(to);
    drafts_.drop(from);
    drafts_.add(std::move(draft));
  }

  void alter(Alteration& alteration, bool replaces_rows) override {
    if (alteration.changes_columns() || replaces_rows)
      duckdb::alter(session_, drafts_.edit(alteration.altered.name), alteration, replaces_rows);
  }

  void write(const Definition& table, const Effect& effect, bool to_side) override {
    Draft& draft = drafts_.edit(to_side ? side_name(table) : table.name);
    if (!holds_columns(draft, table))
      throw Refusal{Refusal::Kind::other, "a column is gone", session_.place()};
    pg::act_on(find_misfits(table, draft));
    if (!write_rows(session_, draft, table, effect)) misses_.push_back(session_.place());
  }

  void delete_where(const Name& name, const std::string& condition) override {
    // DuckDB ignores the era, and has other escapes.
    if (contains(condition, " BC'") || contains(condition, "\\") || !can_be_typed(condition))
      throw Refusal{Refusal::Kind::row, "DuckDB would misread the bounds", session_.place()};
    drafts_.edit(name).delete_where(condition);
  }

  void create_side(const Definition& table) override {
    pg::act_on(find_bad_columns(table));
    drop_side(table);
    drafts_.add(draft_of(session_, side_name(table), table));
  }

  void take_side(const Definition& table, bool /*has_new_types*/) override {
    Draft copy = drafts_.edit(side_name(table));
    inherit(copy, drafts_.edit(table.name), table);
    copy.rename(table.name);
    drafts_.add(std::move(copy));
    drop_side(table);
  }

  void drop_side(const Definition& table) override { drafts_.drop(side_name(table)); }

 private:
  Name side_name(const Definition& table) const {
    return {own_schema, fmt::format("copy_{:08x}_{}", extend_crc(0, slot_), table.oid)};
  }

  pg::Findings admit(const Definition& table, bool has_rows) {
    pg::Findings findings = find_prior_claims(table.name, store_.other_owner(table.name), has_rows,
                                              session_.settings().replaces_rows);
    if (!findings.empty()) return findings;
    // A new copy brings its own types.
    return (has_rows ? find_own_defaults : find_misfits)(table, *drafts_.find(table.name));
  }

  pg::Findings examine(const Definition& table, const TableRecords& records, std::string& script) {
    if (pg::Findings findings = find_bad_columns(table); !findings.empty()) return findings;
    const TableRecord* record = records.find(table.name);
    if (record == nullptr && !exists(table.name)) record = records.find(table.oid);
    if (record != nullptr) return find_due_copy(table.name, *record, !exists(record->table->name));
    if (exists(table.name)) {
      const bool has_rows = has_rows_outside(table.name, {});
      script +=
          printable(fmt::format("-- The rows of {} {}.", quoted(table.name),
                                has_rows ? "are replaced" : "go into the table that is there")) +
          '\n';
      return admit(table, has_rows);
    }
    if (pg::Findings findings = find_bad_name(drafts_, table.name); !findings.empty())
      return findings;
    create(table);
    script += drafts_.find(table.name)->creation() + ";\n";
    return {};
  }

  std::string slot_;
  Session session_;
  Store store_{session_, slot_};
  Drafts drafts_{session_};
  /// The records that the next commit stores.
  Store::Records saved_;
  Store::Records saved_before_batch_;
  std::vector<Place> misses_;
};

}  // namespace

Driver driver(const Settings& settings, const std::string& slot) {
  const SiteOpener open_site = site_opener(settings, slot);
  return {name_of_site(settings),
          [=](SourceConnection& source, Waiter& waiter) {
            return std::make_unique<Duckdb>(settings, slot, open_site(source, waiter), waiter);
          },
          [=](SourceConnection& source, Waiter& waiter) {
            return make_reader(settings, slot, open_site(source, waiter), waiter);
          }};
}

}  // namespace walcat::target::duckdb
