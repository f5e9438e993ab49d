#include "walcat/plugin/test_decoding/decoder.hpp"

#include <algorithm>
#include <forward_list>

#include "walcat/base/text.hpp"
#include "walcat/plugin/test_decoding/row_reader.hpp"
#include "walcat/plugin/test_decoding/syntax.hpp"
#include "walcat/plugin/transcoder.hpp"

namespace walcat::plugin::test_decoding {
namespace {

using namespace change;

class Decoder final : public MessageHandler {
 public:
  Decoder(Listener& listener, bool shows_xids, const Server& server)
      : listener_(listener),
        shows_xids_(shows_xids),
        server_version_(server.version),
        rows_(server.encoding),
        text_(server.encoding) {}

  void take(Lsn lsn, std::string_view message) override {
    unquoted_.clear();
    text_.release();
    Scanner scanner{message};
    if (scanner.accept("table ")) {
      change(lsn, scanner);
    } else if (scanner.accept("BEGIN")) {
      listener_.begin(
          {.xid = parse_number<std::uint32_t>(trim(scanner.rest())), .hides_xid = !shows_xids_});
    } else if (scanner.accept("COMMIT")) {
      if (const auto time = read_commit_time(scanner.rest())) listener_.commit_time(*time);
      listener_.commit(lsn);
    } else if (auto logical = read_message(lsn, message)) {
      text_.convert(*logical);
      listener_.message(*logical);
    } else {
      throw scanner.malformed("BEGIN, COMMIT, table or message");
    }
  }

 private:
  void change(Lsn lsn, Scanner& scanner) {
    rows_.trim();
    read_head(scanner, head_);
    if (head_.op == Op::truncate) {
      std::vector<const Table*> tables;
      tables.reserve(head_.tables.size());
      for (const std::string_view spelling : head_.tables)
        tables.push_back(
            &listener_.table_for(Op::truncate, lsn, rows_.find(spelling).described, nullptr));
      listener_.truncate(tables, {.op = Op::truncate,
                                  .lsn = lsn,
                                  .cascades = contains(scanner.rest(), " cascade"),
                                  .restarts_identity = contains(scanner.rest(), " restart_seqs")});
      return;
    }

    RowReader::KnownTable& known = rows_.find(head_.tables.front());
    if (is_rewrite(known.table().name, server_version_)) return;
    rows_.read(scanner, head_.op, known);
    const Table& table = listener_.table_for(head_.op, lsn, known.described, nullptr);
    listener_.change({.op = head_.op,
                      .table = &table,
                      .lsn = lsn,
                      .new_row = cells(rows_.new_row(), table, new_row_),
                      .old_row = cells(rows_.old_row(), table, old_row_)});
  }

  /// Null if the server has no row to show.
  Row* cells(const RowReader::Row& spelled, const Table& table, Row& row) {
    row.clear();
    for (const RowReader::Field& field : spelled.fields)
      row.push_back(cell(table.columns[field.column], field.value));
    text_.convert(row);
    return spelled.is_present ? &row : nullptr;
  }

  Cell cell(const Column& column, std::string_view value) {
    if (value == "null") return {&column, Cell::State::null};
    if (value == "unchanged-toast-datum") return {&column, Cell::State::unchanged};
    if (value == "true" || value == "false")
      return {.column = &column, .bytes = value.substr(0, 1)};
    if (value.starts_with("B'")) value.remove_prefix(1);
    if (!value.starts_with('\'') || value.size() < 2) return {.column = &column, .bytes = value};
    const std::string_view inside = value.substr(1, value.size() - 2);
    return {.column = &column,
            .bytes = contains(inside, "'") ? unquoted_.emplace_front(unquote(value)) : inside};
  }

  Listener& listener_;
  bool shows_xids_;
  int server_version_;
  RowReader rows_;
  Transcoder text_;
  Head head_;
  Row new_row_;
  Row old_row_;
  std::forward_list<std::string> unquoted_;  ///< The values that cannot be views of the message.
};

}  // namespace

std::unique_ptr<MessageHandler> make_decoder(Listener& listener, bool shows_xids,
                                             const Server& server) {
  return std::make_unique<Decoder>(listener, shows_xids, server);
}

}  // namespace walcat::plugin::test_decoding
