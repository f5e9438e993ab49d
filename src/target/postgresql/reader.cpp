#include "walcat/target/postgresql/reader.hpp"

#include <utility>

#include <fmt/format.h>

#include "walcat/target/postgresql/layout.hpp"
#include "walcat/target/postgresql/session.hpp"
#include "walcat/target/postgresql/store.hpp"
#include "walcat/target/sql.hpp"

namespace walcat::target::postgresql {
namespace {

/// Ends what a failure has left of the statements since the snapshot, and frees their locks.
constexpr const char* back_to_start = "ROLLBACK TO start";

class PostgresqlReader final : public Reader {
 public:
  PostgresqlReader(const pg::Parameters& parameters, std::string slot, SourceConnection& source,
                   Waiter& waiter)
      : session_(parameters, source.connection(), waiter), store_(session_, std::move(slot)) {}

  bool takes_bytes() const override { return session_.takes_bytes(); }
  std::optional<int> server_version() const override { return session_.server_version(); }

  Database::Contents begin() override {
    return without_retry([&] {
      if (std::exchange(has_begun_, true)) session_.send("ROLLBACK");
      layouts_.forget_all();
      session_.begin_reading();
      session_.send("SAVEPOINT start");
      return store_.read();
    });
  }

  std::vector<std::optional<std::vector<Column>>> describe(Database::Tables tables) override {
    std::vector<std::optional<std::vector<Column>>> described;
    for (const Definition* table : tables) layouts_.expect(table->name);
    for (const Definition* table : tables) {
      auto& columns = described.emplace_back();
      const Layout* const layout = without_retry([&] { return layouts_.find(table->name); });
      if (layout == nullptr) continue;
      columns.emplace();
      for (const Layout::Column& column : layout->columns)
        columns->push_back({column.name, column.type, column.base_type});
    }
    return described;
  }

  void read(const Name& table, const std::vector<std::string>& columns,
            const std::function<void(std::string_view)>& take) override {
    std::vector<std::string> values;
    values.reserve(columns.size());
    for (const std::string& name : columns)
      values.push_back(name.empty() ? "NULL" : identifier(name));
    session_.copy_out(fmt::format("{0}; COPY (SELECT {2} FROM {1}) TO STDOUT", back_to_start,
                                  layouts_.find(table)->only(), fmt::join(values, ", ")),
                      take);
  }

  bool respell(const std::string& type, std::span<std::string* const> texts) override {
    TextArray array{texts.size()};
    for (const std::string* text : texts) array.add(*text);
    try {
      session_.send(back_to_start);
      const Rows rows =
          session_.query(fmt::format("SELECT format('%s', value::{}) AS value FROM unnest($1) "
                                     "WITH ORDINALITY given (value, place) ORDER BY place",
                                     type),
                         {std::move(array)});
      for (int row = 0; std::string* text : texts) *text = rows->value("value", row++);
      return true;
    } catch (const Refusal&) {
      return false;  // Its message may quote the value.
    }
  }

 private:
  Session session_;
  Store store_;
  Layouts layouts_{session_};
  bool has_begun_ = false;
};

}  // namespace

ReaderOpener reader_opener(const Settings& settings, const std::string& slot) {
  return [parameters = parameters_of(settings), slot](SourceConnection& source, Waiter& waiter) {
    return std::make_unique<PostgresqlReader>(parameters, slot, source, waiter);
  };
}

}  // namespace walcat::target::postgresql
