#include "walcat/target/duckdb/reader.hpp"

#include <map>

#include <fmt/format.h>

#include "walcat/target/duckdb/drafts.hpp"
#include "walcat/target/duckdb/session.hpp"
#include "walcat/target/duckdb/store.hpp"
#include "walcat/target/sql.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::target::duckdb {

namespace {

class DuckdbReader final : public Reader {
 public:
  DuckdbReader(const Settings& settings, std::string slot, std::unique_ptr<Site> site,
               Waiter& waiter)
      : session_(settings, std::move(site), waiter), store_(session_, std::move(slot)) {}

  bool takes_bytes() const override { return false; }
  std::optional<int> server_version() const override { return std::nullopt; }

  Database::Contents begin() override {
    return without_retry([&] {
      session_.close();
      drafts_.forget();
      if (session_.attach(Session::Access::reading)) session_.run("BEGIN");
      return store_.read();
    });
  }

  std::vector<std::optional<std::vector<Column>>> describe(Database::Tables tables) override {
    std::vector<std::optional<std::vector<Column>>> described;
    for (const Definition* table : tables) {
      auto& columns = described.emplace_back();
      const Draft* const stored = without_retry([&] { return drafts_.find(table->name); });
      if (stored == nullptr) continue;
      columns.emplace();
      for (const target::Column& column : table->columns) {
        const Draft::Column* const present = stored->column(column.name);
        if (present == nullptr) continue;
        const Type usual = Type::of(column);
        const bool fits = present->type == usual || present->type.is_text();
        columns->push_back({column.name, fits ? column.type : present->type.name,
                            usual.has_floats() ? usual.name : ""});
        if (usual.has_floats()) floats_.insert_or_assign({table->name, column.name}, usual);
      }
    }
    return described;
  }

  void read(const Name& table, const std::vector<std::string>& columns,
            const std::function<void(std::string_view)>& take) override {
    const Draft& stored = *drafts_.find(table);
    std::vector<Field> fields;
    for (const std::string& name : columns) {
      const auto floats = floats_.find({table, name});
      fields.push_back({stored.column(name), floats != floats_.end() ? &floats->second : nullptr});
    }
    const auto exported = [](const Field& field) {
      return field.column != nullptr ? field.column->type.exported(field.column->id) : "NULL";
    };
    std::string line;
    session_.run(
        fmt::format("SELECT json_array({}) FROM {}", listed(fields, exported), stored.rows()),
        [&](const nlohmann::json& row) {
          line.clear();
          for (auto cell = row.begin(); const Field& field : fields) {
            if (cell != row.begin()) line += '\t';
            value::append_copy_field(line, field.text_of(*cell++));
          }
          take(line);
        });
  }

  bool respell(const std::string& type, std::span<std::string* const> texts) override {
    const Type floats = Type::named(type);
    for (std::string* text : texts) *text = floats.respell(*text);
    return true;
  }

 private:
  struct Field {
    std::optional<std::string> text_of(const nlohmann::json& cell) const {
      if (cell.is_null()) return std::nullopt;
      const std::string text = column->type.to_source(cell);
      return floats != nullptr && column->type.is_text() ? floats->respell(text) : text;
    }

    /// Null for a column that the target lacks.
    const Draft::Column* column = nullptr;
    /// The column's usual type, if that has floats.
    const Type* floats = nullptr;
  };

  Session session_;
  Store store_;
  Drafts drafts_{session_};
  std::map<std::pair<Name, std::string>, Type> floats_;
};

}  // namespace

std::unique_ptr<Reader> make_reader(const Settings& settings, const std::string& slot,
                                    std::unique_ptr<Site> site, Waiter& waiter) {
  return std::make_unique<DuckdbReader>(settings, slot, std::move(site), waiter);
}

}  // namespace walcat::target::duckdb
