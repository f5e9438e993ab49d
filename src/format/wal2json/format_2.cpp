#include <cctype>

#include "walcat/format/emitter.hpp"
#include "walcat/format/json_text.hpp"
#include "walcat/format/wal2json/describer.hpp"
#include "walcat/format/wal2json/format.hpp"

namespace walcat::format::wal2json {
namespace {

using namespace change;
using namespace std::string_view_literals;

/// One object for each change, and one each for a transaction's begin and commit.
class Format2 final : public Formatter {
 public:
  Format2(const Settings& settings, const Context& context, RecordWriter& out)
      : options_(Options::parse(settings.options)),
        describer_(options_, settings.encoding, context),
        out_(settings, out) {}

  void begin(const Transaction& transaction) override {
    transaction_ = describer_.of(transaction);
    out_.begin(transaction);
    if (!transaction_.wanted || !options_.transaction) return;
    holding_ = options_.lsn && !transaction.end_lsn;
    holding_ ? out_.hold("include-lsn") : out_.write_begin(bracket('B', transaction));
  }

  void change(const Change& change) override {
    if (!describer_.wants(change, transaction_)) return;
    const TableText& table = describer_.of(*change.table);
    start(static_cast<char>(std::toupper(name_of(change.op).front())), transaction_, change.lsn);
    if (options_.schemas) line_.append(R"(,"schema":)"sv).append(table.schema);
    line_.append(R"(,"table":)"sv).append(table.name);
    if (change.op != Op::truncate) rows(change, table);
    out_.write_change(change, finish());
  }

  void message(const Message& message) override {
    if ((message.transactional && !transaction_.wanted) || !describer_.wants(message)) return;
    start('M', message.transactional ? transaction_ : TransactionText{}, message.lsn);
    line_ += message.transactional ? R"(,"transactional":true)" : R"(,"transactional":false)";
    append_string(line_ += R"(,"prefix":)", message.prefix);
    append_string(line_ += R"(,"content":)", message.text);
    out_.write_message(message, finish());
  }

  void commit(const Transaction& transaction) override {
    if (!transaction_.wanted || !options_.transaction) return;
    out_.write_commit(transaction, bracket('C', transaction));
    if (holding_) out_.release({bracket('B', transaction)});
  }

 private:
  void start(char action, const TransactionText& transaction, Lsn lsn) {
    release_room(line_);
    long_values_ = out_.begin_line();
    line_.assign(R"({"action":")").append({action, '"'});
    if (options_.xids) line_.append(R"(,"xid":)").append(transaction.xid);
    if (options_.timestamp) line_.append(R"(,"timestamp":)").append(transaction.timestamp);
    if (options_.origin) line_.append(R"(,"origin":)").append(transaction.origin);
    if (options_.lsn) append_string(line_ += R"(,"lsn":)", lsn.text());
  }

  std::string_view finish() { return line_ += '}'; }

  std::string_view bracket(char action, const Transaction& transaction) {
    start(action, transaction_, transaction.commit_lsn);
    if (options_.lsn) append_string(line_ += R"(,"nextlsn":)", transaction.end_lsn.text());
    return finish();
  }

  void rows(const Change& change, const TableText& table) {
    if (change.new_row != nullptr) {
      line_ += R"(,"columns":[)";
      for (const Cell& cell : *change.new_row) append_cell(cell, table, /*in_full=*/true);
      line_ += ']';
    }
    if (change.op != Op::insert) {
      line_ += R"(,"identity":[)";
      const bool has_old = change.old_row != nullptr;
      for (const Cell& cell : change.before()) {
        if (has_old || cell.column->in_identity) append_cell(cell, table, /*in_full=*/false);
      }
      line_ += ']';
    }
    if (options_.primary_key) {
      line_ += R"(,"pk":[)";
      for (const ColumnText& column : table.columns) {
        if (column.in_primary_key) open_column(column) += '}';
      }
      line_ += ']';
    }
  }

  std::string& open_column(const ColumnText& column) {
    if (line_.back() != '[') line_ += ',';
    return line_ += column.opening;
  }

  void append_cell(const Cell& cell, const TableText& table, bool in_full) {
    if (cell.state == Cell::State::unchanged) return;
    const ColumnText& column = table.columns[cell.column->index];
    describer_.append_value(open_column(column) += R"(,"value":)", cell, column, long_values_);
    if (in_full) {
      if (options_.not_null) line_.append(R"(,"optional":)").append(column.optional);
      if (options_.column_positions) line_.append(R"(,"position":)").append(column.position);
      if (options_.defaults) line_.append(R"(,"default":)").append(column.default_value);
    }
    line_ += '}';
  }

  Options options_;
  Describer describer_;
  Emitter out_;
  TransactionText transaction_;
  /// The transaction's first line waits for the position of its end.
  bool holding_ = false;
  std::string line_;
  LongValues* long_values_ = nullptr;
};

}  // namespace

std::unique_ptr<Formatter> make_format_2(const Settings& settings, const Context& context,
                                         RecordWriter& out) {
  return std::make_unique<Format2>(settings, context, out);
}

}  // namespace walcat::format::wal2json
