#include "walcat/plugin/test_decoding/decoder.hpp"

#include <algorithm>

#include "walcat/base/text.hpp"
#include "walcat/plugin/name_cache.hpp"
#include "walcat/plugin/test_decoding/syntax.hpp"

namespace walcat::plugin::test_decoding {
namespace {

using namespace change;

/// Every row names its own columns, so a table has all that its rows have named.
struct KnownTable {
  Table table;
  std::vector<std::string> headings;  ///< "name[type]:" for each column.
};

class Decoder final : public MessageHandler {
 public:
  Decoder(Listener& listener, int server_version)
      : listener_(listener), server_version_(server_version) {}

  void take(Lsn lsn, std::string_view message) override {
    Scanner scanner{message};
    if (scanner.accept("table ")) {
      change(lsn, scanner);
    } else if (scanner.accept("BEGIN")) {
      listener_.begin({.xid = parse_number<std::uint32_t>(trim(scanner.rest()))});
    } else if (scanner.accept("COMMIT")) {
      listener_.commit(lsn);
    } else if (const auto logical = read_message(lsn, message)) {
      listener_.message(*logical);
    } else {
      throw scanner.malformed("BEGIN, COMMIT, table or message");
    }
  }

 private:
  void change(Lsn lsn, Scanner& scanner) {
    tables_.trim();
    read_head(scanner, head_);
    if (head_.op == Op::truncate) {
      std::vector<Table*> tables;
      tables.reserve(head_.tables.size());
      for (const std::string_view spelling : head_.tables) tables.push_back(&find(spelling).table);
      listener_.truncate(tables, lsn);
      return;
    }

    KnownTable& known = find(head_.tables.front());
    if (is_rewrite(known.table.name, server_version_)) return;
    Change change{.op = head_.op, .table = &known.table, .lsn = lsn};
    unquoted_.clear();
    if (head_.op == Op::remove || scanner.accept(" old-key:")) {
      change.old_row = read_row(scanner, known, old_row_);
      if (head_.op != Op::remove) scanner.expect(" new-tuple:");
    }
    if (head_.op != Op::remove) change.new_row = read_row(scanner, known, new_row_);
    if (!scanner.rest().empty()) throw scanner.malformed("nothing more");
    listener_.change(change);
  }

  KnownTable& find(std::string_view spelling) {
    return tables_.get(spelling,
                       [&] { return KnownTable{.table = {.name = table_name(spelling)}}; });
  }

  /// Null if the server has no row to show.
  Row* read_row(Scanner& scanner, KnownTable& known, Row& row) {
    if (scanner.accept(" (no-tuple-data)")) return nullptr;
    row.clear();
    while (!scanner.rest().starts_with(" new-tuple:") && scanner.accept(" ")) {
      const std::size_t likely = row.empty() ? 0 : row.back().column->index + 1;
      const Column& column = read_heading(scanner, known, likely);
      row.push_back(cell(column, scanner.value()));
    }
    return &row;
  }

  static const Column& read_heading(Scanner& scanner, KnownTable& known, std::size_t likely) {
    std::deque<Column>& columns = known.table.columns;
    if (likely < columns.size() && scanner.accept(known.headings[likely])) return columns[likely];

    const std::string_view start = scanner.rest();
    const std::string_view name = scanner.identifier();
    scanner.expect("[");
    const std::string_view type = scanner.type();
    scanner.expect("]:");
    const std::string_view heading = start.substr(0, start.size() - scanner.rest().size());
    const auto index = static_cast<std::size_t>(std::ranges::find(known.headings, heading) -
                                                known.headings.begin());
    if (index == columns.size()) {
      known.headings.emplace_back(heading);
      columns.push_back({.name = unquoted(name), .index = index, .type = type_by_sql_name(type)});
      known.table.annotation.reset();
    }
    return columns[index];
  }

  Cell cell(const Column& column, std::string_view value) {
    if (value == "null") return {&column, Cell::State::null};
    if (value == "unchanged-toast-datum") return {&column, Cell::State::unchanged};
    if (value == "true" || value == "false") return {.column = &column, .text = value.substr(0, 1)};
    if (value.starts_with("B'")) value.remove_prefix(1);
    if (!value.starts_with('\'') || value.size() < 2) return {.column = &column, .text = value};
    const std::string_view inside = value.substr(1, value.size() - 2);
    return {.column = &column,
            .text = contains(inside, "'") ? unquoted_.emplace_back(unquote(value)) : inside};
  }

  Listener& listener_;
  int server_version_;
  NameCache<KnownTable> tables_;
  Head head_;
  Row new_row_;
  Row old_row_;
  std::deque<std::string> unquoted_;  ///< The values that cannot be views of the message.
};

}  // namespace

std::unique_ptr<MessageHandler> make_decoder(Listener& listener, int server_version) {
  return std::make_unique<Decoder>(listener, server_version);
}

}  // namespace walcat::plugin::test_decoding
