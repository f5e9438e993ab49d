// The sinks' contract, for the databases as destinations. Each record becomes a row.
#include "support/cluster.hpp"
#include "support/sink_contract.hpp"
#include "support/warehouse.hpp"
#include "walcat/target/duckdb/database.hpp"
#include "walcat/target/postgresql/database.hpp"
#include "walcat/target/table_sink.hpp"

namespace walcat::test {
namespace {

/// The source and the target, which is a warehouse or a second database of the same server.
struct Databases {
  explicit Databases(std::optional<Warehouse::Kind> kind) {
    if (kind) warehouse.emplace(*kind);
    server.sql("CREATE DATABASE copy");
    // It has no key, so that a repeat would show.
    server.sql("CREATE TABLE records (place int, value text)");
    table->oid =
        static_cast<target::Oid>(std::stoul(server.sql("SELECT 'records'::regclass::oid")));
    table->name = {"public", "records"};
    table->columns = {
        {.number = 1, .name = "place", .type = "integer", .base_type = "integer", .type_oid = 23},
        {.number = 2, .name = "value", .type = "text", .base_type = "text", .type_oid = 25}};
    table->last_column = 2;
  }

  std::string url_of(const std::string& database) const {
    return fmt::format("postgresql://postgres@{}:{}/{}", server.host(), test_port, database);
  }
  target::Driver driver() const {
    using enum target::Kind;
    if (!warehouse) return target::postgresql::driver({.address = url_of("copy")}, "s");
    return target::duckdb::driver(
        {warehouse->is_lake() ? lake_in_sqlite : duckdb_file, warehouse->path()}, "s");
  }

  std::string ask(const std::string& query) const {
    if (!warehouse) return Sql{url_of("copy")}(query);
    return warehouse->exists() ? (*warehouse)(query) : "";
  }

  bool has_table() const {
    return !ask("SELECT 1 FROM information_schema.tables WHERE table_name = 'records'").empty();
  }

  std::string delivered() const {
    if (!has_table()) return "";
    return ask(
        "SELECT coalesce(string_agg(value || chr(10), '' ORDER BY place), '') FROM public.records");
  }

  std::optional<Warehouse> warehouse;
  Cluster server;
  std::shared_ptr<target::Definition> table = std::make_shared<target::Definition>();
  int places = 0;
};

class RecordsAsRows final : public sink::RecordSink {
 public:
  RecordsAsRows(Databases& databases, Waiter& waiter)
      : databases_(databases),
        tables_(
            databases.driver().open_database,
            [url = databases.url_of("postgres")] { return pg::Parameters{{{"dbname", url}}}; }, {},
            waiter),
        has_table_(databases.has_table()) {}

  void write(const Record& record) override {
    value_.append(record.bytes).append(record.more);
    if (record.unfinished) return;
    target::Batcher& out = tables_.batcher();
    const auto& table = databases_.table;
    if (!std::exchange(has_table_, true)) {
      out.add({.kind = target::Step::Kind::begin_copy, .name = table->name, .table = table});
      out.add({.kind = target::Step::Kind::end_copy, .name = table->name});
    }
    const std::uint32_t row = out.begin_row();
    for (const std::string& text :
         {std::to_string(++databases_.places), std::exchange(value_, {})}) {
      const change::Cell cell{.text = text, .bytes = text};
      out.add_value(&cell);
    }
    out.add(table, {.op = target::Edit::Op::insert, .before = row, .after = row});
  }

  sink::Traits traits() const override { return tables_.traits(); }
  std::optional<sink::Stored> take_stored() override { return tables_.take_stored(); }
  void open(const ResumePoint& point, const SourceStates& changes) override {
    tables_.open(point, changes);
  }
  void mark(const sink::Mark& mark, const SourceStates& changes) override {
    tables_.mark(mark, changes);
  }
  void retract() override { tables_.retract(); }
  void sync(std::optional<sink::Finish> finish) override { tables_.sync(finish); }
  void idle() override { tables_.idle(); }
  void retry() override { tables_.retry(); }
  void halt() override { tables_.halt(); }
  void close() override { tables_.close(); }
  bool full() const override { return tables_.full(); }
  sink::State poll(const sink::Polling& polling) override { return tables_.poll(polling); }
  Watch watch() const override { return tables_.watch(); }

 private:
  Databases& databases_;
  target::TableSink tables_;
  bool has_table_;
  std::string value_;
};

SinkUnderTest database_under_test(std::optional<Warehouse::Kind> kind) {
  const auto databases = std::make_shared<Databases>(kind);
  return {.destination =
              [databases](Waiter& waiter) {
                return sink::Destination{.open = [databases, &waiter] {
                  return std::make_unique<RecordsAsRows>(*databases, waiter);
                }};
              },
          .delivered = [databases] { return databases->delivered(); }};
}

INSTANTIATE_TEST_SUITE_P(
    Target, SinkContract,
    ::testing::Values(SinkKind{"Postgresql", [] { return database_under_test({}); }},
                      SinkKind{"Duckdb", [] { return database_under_test(Warehouse::Kind::file); }},
                      SinkKind{"Ducklake",
                               [] { return database_under_test(Warehouse::Kind::lake); }}),
    name_of_sink);

}  // namespace
}  // namespace walcat::test
