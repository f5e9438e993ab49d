#include "walcat/target/postgresql/database.hpp"

#include <fmt/format.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/log.hpp"
#include "walcat/target/postgresql/admission.hpp"
#include "walcat/target/postgresql/examination.hpp"
#include "walcat/target/postgresql/reader.hpp"
#include "walcat/target/postgresql/rows.hpp"
#include "walcat/target/postgresql/sequences.hpp"
#include "walcat/target/postgresql/store.hpp"
#include "walcat/target/postgresql/tables.hpp"
#include "walcat/target/sql.hpp"

namespace walcat::target::postgresql {
namespace {

constexpr const char* relatives_query = R"(
WITH RECURSIVE family (oid) AS (
  SELECT $1::regclass::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = family.oid)
SELECT nspname, relname AS name FROM family JOIN pg_class c ON c.oid = family.oid
JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid <> $2::regclass)";

class Postgresql final : public Database {
 public:
  Postgresql(const pg::Parameters& parameters, std::string slot, bool replaces_rows,
             SourceConnection& source, Waiter& waiter)
      : slot_(std::move(slot)),
        replaces_rows_(replaces_rows),
        source_(source),
        session_(parameters, source.connection(), waiter),
        editor_(
            session_, source, layouts_,
            [parameters, &source, &waiter] {
              return Session{parameters, source.connection(), waiter};
            },
            replaces_rows) {
    without_retry([&] { require_usable_target(session_, source_); });
  }

  bool takes_bytes() const override { return session_.takes_bytes(); }

  Contents claim() override {
    return without_retry([&] {
      store_.lock();
      session_.begin();
      Contents contents = store_.read();
      // All sessions share the room for locks, and a table needs one for each index too.
      session_.send(
          "SELECT current_setting('max_locks_per_transaction')::bigint * "
          "current_setting('max_connections')::bigint / 8 AS tables",
          {}, [&](const Rows& rows) {
            contents.most_tables = rows->number<std::size_t>("tables").value_or(SIZE_MAX);
          });
      session_.query("COMMIT");
      return contents;
    });
  }

  Examination examine(Tables tables) override {
    return without_retry(
        [&] { return examine_target(session_, store_, source_, tables, replaces_rows_); });
  }

  void begin_batch() override {
    if (!std::exchange(is_in_transaction_, true)) {
      store_.begin();
      session_.send("SET CONSTRAINTS ALL DEFERRED");
    }
    session_.send("SAVEPOINT batch");
    if (silences_triggers_) session_.send(as_replica);
  }

  void move_to(Place place) override { session_.move_to(place); }

  bool end_batch(bool is_last) override {
    // Check them under the savepoint, so that the batch can be tried again.
    if (is_last) session_.send("SET CONSTRAINTS ALL IMMEDIATE");
    // A trigger may be added at any time. The batch's locks keep out any that this does not find.
    if (has_new_triggers()) throw Refusal{Refusal::Kind::passing, "a table has triggers", {}};
    session_.wait();
    if (!misses_.empty()) return false;
    session_.send("RELEASE batch");
    for (const std::string& news : editor_.take_news()) log::info("{}", news);
    for (const std::string& omission : editor_.take_warnings())
      log::write(log::Level::warning, omission, "pg_dump --schema-only shows what the source has.");
    forget_batch();
    return true;
  }

  void undo_batch() override {
    session_.discard();
    session_.move_to({});
    try {
      session_.query("ROLLBACK TO batch");
    } catch (const Refusal&) {
      // The failure came before the savepoint, so the transaction has nothing to lose.
      session_.query("ROLLBACK");
      is_in_transaction_ = false;
      return;
    }
    session_.send("RELEASE batch");
    layouts_.forget_all();
    has_new_triggers();
    forget_batch();
  }

  std::vector<Place> take_misses() override { return std::exchange(misses_, {}); }
  void save(const Name& name, const TableRecord* record) override { store_.save(name, record); }

  void commit(const ResumePoint& point, const SourceStates& changes) override {
    store_.commit(point, changes);
    is_in_transaction_ = false;
  }

  void look_ahead(std::span<const Name> used, Tables copied) override {
    // The user may have created or dropped a table since it was last read.
    for (const Definition* table : copied) layouts_.forget(table->name);
    for (const Name& name : used) layouts_.expect(name);
    editor_.prepare(copied);
    candidates_.assign(copied.begin(), copied.end());
  }

  bool exists(const Name& name) override { return layouts_.find(name) != nullptr; }

  bool has_columns(const Definition& table) override {
    const Layout& layout = *layouts_.find(table.name);
    return std::ranges::all_of(table.sent_columns(), [&](const Column& column) {
      return (column.is_generated && !column.in_key) || layout.column(column.name) != nullptr;
    });
  }

  bool has_type(const Name& name, const Column& column) override {
    const Layout* const layout = layouts_.find(name);
    const Layout::Column* const present = layout != nullptr ? layout->column(column.name) : nullptr;
    return present != nullptr && present->type == column.type;
  }

  std::uint64_t identity_of(const Name& name) override {
    const Layout* const layout = layouts_.find(name);
    return layout != nullptr ? layout->oid : 0;
  }

  std::uint64_t moment() override { return store_.new_transaction_id(); }

  // An xmin has no epoch, so after 2^31 transactions any row may be a later one.
  bool has_rows_since(const Name& name, std::uint64_t moment) override {
    return session_
               .query(fmt::format("SELECT FROM {0} WHERE txid_current() - age(xmin) > {1} "
                                  "OR txid_current() - {1} > 2e9 LIMIT 1",
                                  layouts_.find(name)->only(), moment))
               .size() > 0;
  }

  std::int64_t count_rows(const Name& name) override {
    return session_.query(fmt::format("SELECT count(*) FROM {}", written(name).only()))
        ->number<std::int64_t>("count")
        .value_or(0);
  }

  bool has_rows_outside(const Name& name, std::span<const Name> partitions) override {
    std::vector<std::string> names;
    for (const Name& partition : partitions) names.push_back(identifier(partition));
    return session_
               .query(
                   fmt::format("SELECT FROM {} WHERE tableoid NOT IN (SELECT "
                               "coalesce(to_regclass(name)::oid, 0) FROM unnest($1) name) LIMIT 1",
                               identifier(name)),
                   {names})
               .size() > 0;
  }

  bool adopt(const Definition& table) override {
    if (!admissions_.contains(table.name)) {
      std::vector<const Definition*> present = std::exchange(candidates_, {});
      std::erase_if(present, [&](const Definition* other) {
        return other->name == table.name || !exists(other->name);
      });
      present.push_back(&table);
      admissions_.merge(admit(session_, store_, layouts_, present, replaces_rows_));
    }
    const Admission& admission = admissions_.at(table.name);
    pg::act_on(admission.findings);
    return admission.has_rows;
  }

  void create(const Definition& table) override { editor_.create(table); }
  void rename(const Name& from, const Name& to) override { editor_.rename(from, to); }
  void refresh(const Definition& table) override { editor_.refresh(table); }
  void add_default_partitions(const Name& name) override { editor_.add_default_partitions(name); }
  bool detach(const Name& name) override { return editor_.detach(name); }
  Name root_of(const Name& name) override { return layouts_.find(name)->root_name; }
  void attach(const Definition& table, Fitting fitting) override { editor_.attach(table, fitting); }
  void restore(const Name& name, const std::string& ddl) override { editor_.restore(name, ddl); }
  std::vector<Omission> take_omissions() override { return editor_.take_omissions(); }

  std::vector<Name> relatives_of(const Name& name) override {
    const Layout& layout = *layouts_.find(name);
    const Rows rows = session_.query(relatives_query, {layout.root, layout.name});
    std::vector<Name> names;
    names.reserve(static_cast<std::size_t>(rows.size()));
    for (int row = 0; row < rows.size(); ++row) names.push_back(rows.name(row));
    return names;
  }

  void alter(Alteration& alteration, bool replaces_rows) override {
    if (!alteration.empty()) written(alteration.altered.name);
    editor_.alter(alteration, replaces_rows);
  }

  void complete(const Definition& before, const Definition& after) override {
    editor_.complete(before, after);
  }

  void write(const Definition& table, const Effect& effect, bool to_side) override {
    const auto on_miss = [this, place = session_.place()] { misses_.push_back(place); };
    if (to_side) {
      const Layout side = side_layout(table, side_name(table));
      RowWriter{session_, table, side, to_side}.write(effect, on_miss);
      return;
    }
    const Layout& layout = written(table.name);
    pg::act_on(find_misfits(table, layout));
    RowWriter{session_, table, layout, to_side}.write(effect, on_miss);
  }

  void delete_where(const Name& name, const std::string& condition) override {
    session_.send(fmt::format("DELETE FROM {} WHERE {}", written(name).only(), condition));
  }

  void create_side(const Definition& table) override {
    session_.send(Statements{Statement{{side_creation(table, side_name(table))}}});
  }

  void take_side(const Definition& table, bool has_new_types) override {
    if (has_new_types) editor_.prepare(std::array{&table}, /*may_drop_fields=*/true);
    editor_.fresh_layout(table.name);
    const Layout& layout = written(table.name);
    pg::act_on(find_misfits(table, layout));
    RowWriter{session_, table, layout, /*is_side=*/false}.take_rows_of(side_name(table));
    drop_side(table);
  }

  void drop_side(const Definition& table) override {
    session_.send("DROP TABLE IF EXISTS " + side_name(table));
  }

  void follow_sequences(const TableRecords& records, bool is_last) override {
    sequences_.follow(records, is_last);
  }

 private:
  std::string side_name(const Definition& table) const {
    return fmt::format("walcat.copy_{:08x}_{}", extend_crc(0, slot_), table.oid);
  }

  /// The layout of a table whose rows the batch changes.
  const Layout& written(const Name& name) {
    const Layout* const layout = layouts_.find(name);
    if (layout == nullptr)
      throw Refusal{Refusal::Kind::other, "the table is gone", session_.place()};
    written_.insert(layout->oid);
    return *layout;
  }

  /// If so, later batches keep them from firing.
  bool has_new_triggers() {
    const std::string table = silences_triggers_ ? "" : find_triggers(session_, written_);
    if (table.empty()) return false;
    pg::act_on(silence_triggers(session_, table));
    silences_triggers_ = true;
    // The triggers may be why a row was not found.
    misses_.clear();
    return true;
  }

  void forget_batch() {
    editor_.forget();
    written_.clear();
    admissions_.clear();
    candidates_.clear();
  }

  std::string slot_;
  bool replaces_rows_;
  SourceConnection& source_;
  Session session_;
  Store store_{session_, slot_};
  Layouts layouts_{session_};
  TableEditor editor_;
  Sequences sequences_{session_, source_};
  bool is_in_transaction_ = false;
  bool silences_triggers_ = false;
  // These belong to the current batch.
  std::set<Oid> written_;
  std::vector<Place> misses_;
  /// The tables that are looked at together if one of them has to be adopted.
  std::vector<const Definition*> candidates_;
  std::map<Name, Admission> admissions_;
};

/// The URL without its user, password and parameters.
std::string public_part(const std::string& url) {
  const std::size_t host = url.find("//") + 2;
  const std::string rest = url.substr(std::max(host, url.find('@') + 1));
  return printable(url.substr(0, host) + rest.substr(0, rest.find('?')));
}

}  // namespace

Driver driver(const Settings& settings, const std::string& slot) {
  return {public_part(settings.address),
          [parameters = parameters_of(settings), slot, replaces_rows = settings.replaces_rows](
              SourceConnection& source, Waiter& waiter) {
            return std::make_unique<Postgresql>(parameters, slot, replaces_rows, source, waiter);
          },
          reader_opener(settings, slot)};
}

}  // namespace walcat::target::postgresql
