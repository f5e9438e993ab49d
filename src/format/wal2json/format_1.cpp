#include <cassert>
#include <utility>

#include "walcat/format/emitter.hpp"
#include "walcat/format/json_text.hpp"
#include "walcat/format/wal2json/describer.hpp"
#include "walcat/format/wal2json/format.hpp"

namespace walcat::format::wal2json {
namespace {

using namespace change;

/// Writes objects, with the white space of pretty-print or without any.
class ObjectWriter {
 public:
  explicit ObjectWriter(bool pretty) : pretty_(pretty) {}

  std::string& text() { return text_; }
  void new_line() { text_.append(pretty_ ? 1 : 0, '\n'); }
  void indent(std::size_t depth) { text_.append(pretty_ ? depth : 0, '\t'); }
  void comma() { text_ += pretty_ ? ", " : ","; }

  void open() {
    text_ += '{';
    first_member_ = true;
  }

  /// Returns the text, for the value to be appended.
  std::string& member(std::size_t depth, std::string_view key) {
    if (!std::exchange(first_member_, false)) text_ += ',';
    new_line();
    indent(depth);
    return text_.append(1, '"').append(key).append(pretty_ ? "\": " : "\":");
  }

  void close(std::size_t depth) {
    new_line();
    indent(depth);
    text_ += '}';
  }

 private:
  bool pretty_;
  bool first_member_ = false;
  std::string text_;
};

/// One object for each transaction, written an element of "change" at a time.
class Format1 final : public Formatter {
 public:
  Format1(const Settings& settings, const Context& context, RecordWriter& out)
      : options_(Options::parse(settings.options)),
        describer_(options_, settings.encoding, context),
        out_(settings, out),
        json_(options_.pretty) {}

  void begin(const Transaction& transaction) override {
    transaction_ = describer_.of(transaction);
    first_element_ = true;
    if (!transaction_.wanted) return;
    options_.lsn ? out_.hold("include-lsn") : out_.write(head(Lsn{}));
  }

  void change(const Change& change) override {
    if (change.op == Op::truncate || !describer_.wants(change, transaction_)) return;
    table_ = &describer_.of(*change.table);
    open_element(name_of(change.op));
    if (options_.schemas) json_.member(3, "schema") += table_->schema;
    json_.member(3, "table") += table_->name;
    if (change.new_row != nullptr) columns(*change.new_row);
    if (options_.primary_key && change.table->default_identity && table_->has_primary_key)
      primary_key();
    if (change.op != Op::insert) old_keys(change);
    json_.close(2);
    out_.write(chunk());
  }

  void message(const Message& message) override {
    if ((message.transactional && !transaction_.wanted) || !describer_.wants(message)) return;
    if (message.transactional) {
      open_element(name_of(Op::message));
      message_members(message);
      out_.write(chunk());
      return;
    }
    json_.text().clear();
    json_.open();
    json_.member(1, "change") += '[';
    json_.new_line();
    json_.indent(2);
    json_.open();
    append_string(json_.member(3, "kind"), name_of(Op::message));
    message_members(message);
    json_.new_line();
    write_tail();
  }

  void commit(const Transaction& transaction) override {
    if (!transaction_.wanted) return;
    start_chunk();
    write_tail();
    if (options_.lsn) out_.release(head(transaction.end_lsn));
  }

 private:
  Record chunk() { return {.bytes = json_.text(), .unfinished = !options_.chunks}; }

  void start_chunk() {
    release_room(json_.text());
    long_values_ = out_.begin_line();
    if (!options_.chunks) json_.new_line();
  }

  Record head(Lsn end) {
    json_.text().clear();
    json_.open();
    if (options_.xids) json_.member(1, "xid") += transaction_.xid;
    if (options_.lsn) append_string(json_.member(1, "nextlsn"), end.text());
    if (options_.timestamp) json_.member(1, "timestamp") += transaction_.timestamp;
    if (options_.origin) json_.member(1, "origin") += transaction_.origin;
    json_.member(1, "change") += '[';
    return chunk();
  }

  void write_tail() {
    json_.indent(1);
    json_.text() += ']';
    json_.close(0);
    out_.write({json_.text()});
  }

  void open_element(std::string_view kind) {
    start_chunk();
    json_.indent(2);
    if (!std::exchange(first_element_, false)) json_.text() += ',';
    json_.open();
    append_string(json_.member(3, "kind"), kind);
  }

  void message_members(const Message& message) {
    json_.member(3, "transactional") += message.transactional ? "true" : "false";
    append_string(json_.member(3, "prefix"), message.prefix);
    append_string(json_.member(3, "content"), message.text);
    json_.close(2);
  }

  void columns(const Row& row) {
    choose(row, [](const Cell& /*cell*/) { return true; });
    list(3, "columnnames", &ColumnText::name);
    if (options_.types) list(3, "columntypes", &ColumnText::type);
    if (options_.type_oids) list(3, "columntypeoids", &ColumnText::type_oid);
    if (options_.column_positions) list(3, "columnpositions", &ColumnText::position);
    if (options_.not_null) list(3, "columnoptionals", &ColumnText::optional, options_.types);
    if (options_.defaults) list(3, "columndefaults", &ColumnText::default_value);
    values(3, "columnvalues");
  }

  void primary_key() {
    shown_.clear();
    for (const ColumnText& column : table_->columns) {
      if (column.in_primary_key) shown_.emplace_back(&column, nullptr);
    }
    json_.member(3, "pk");
    json_.open();
    list(4, "pknames", &ColumnText::name);
    list(4, "pktypes", &ColumnText::type, options_.types);
    json_.close(3);
  }

  void old_keys(const Change& change) {
    const bool has_old = change.old_row != nullptr;
    choose(change.before(), [&](const Cell& cell) {
      return cell.state != Cell::State::null && (has_old || cell.column->in_identity);
    });
    json_.member(3, "oldkeys");
    json_.open();
    list(4, "keynames", &ColumnText::name);
    if (options_.types) list(4, "keytypes", &ColumnText::type);
    if (options_.type_oids) list(4, "keytypeoids", &ColumnText::type_oid);
    values(4, "keyvalues");
    json_.close(3);
  }

  /// Picks the cells that the next lists are about.
  void choose(const Row& row, const std::predicate<Cell> auto& wanted) {
    shown_.clear();
    for (const Cell& cell : row) {
      if (cell.state != Cell::State::unchanged && wanted(cell)) {
        shown_.emplace_back(&table_->columns[cell.column->index], &cell);
      }
    }
  }

  void list(std::size_t depth, std::string_view key, std::string ColumnText::* text,
            bool filled = true) {
    json_.member(depth, key) += '[';
    for (std::size_t index = 0; filled && index < shown_.size(); ++index) {
      if (index > 0) json_.comma();
      json_.text() += shown_[index].first->*text;
    }
    json_.text() += ']';
  }

  void values(std::size_t depth, std::string_view key) {
    assert(std::ranges::none_of(shown_, [](const auto& one) { return one.second == nullptr; }));
    json_.member(depth, key) += '[';
    for (std::size_t index = 0; index < shown_.size(); ++index) {
      if (index > 0) json_.comma();
      describer_.append_value(json_.text(), *shown_[index].second, *shown_[index].first,
                              long_values_);
    }
    json_.text() += ']';
  }

  Options options_;
  Describer describer_;
  Emitter out_;
  ObjectWriter json_;
  TransactionText transaction_;
  bool first_element_ = true;
  const TableText* table_ = nullptr;
  LongValues* long_values_ = nullptr;
  std::vector<std::pair<const ColumnText*, const Cell*>> shown_;
};

}  // namespace

std::unique_ptr<Formatter> make_format_1(const Settings& settings, const Context& context,
                                         RecordWriter& out) {
  return std::make_unique<Format1>(settings, context, out);
}

}  // namespace walcat::format::wal2json
