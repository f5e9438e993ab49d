#include "walcat/plugin/test_decoding/plugin.hpp"

#include <algorithm>
#include <array>
#include <forward_list>
#include <memory>

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/plugin/test_decoding/row_reader.hpp"
#include "walcat/plugin/test_decoding/syntax.hpp"
#include "walcat/plugin/transcoder.hpp"

namespace walcat::plugin::test_decoding {
namespace {

Role role_of(std::string_view message) {
  if (message.starts_with("table ")) return Role::change;
  if (message.starts_with("BEGIN")) return Role::begin;
  const bool ends = message.starts_with("COMMIT") || message.starts_with("PREPARE TRANSACTION") ||
                    message.starts_with("ROLLBACK PREPARED") ||
                    message.starts_with("message: transactional: 0");
  return ends ? Role::end : Role::change;
}

CommitTimeField time_of_commit_line(std::string_view message) {
  if (!message.ends_with(')') || message.starts_with("message")) return {};
  const std::string_view field = message.substr(std::min(message.rfind(" (at "), message.size()));
  const change::Time time = read_commit_time(field).value_or(change::Time{});
  return {static_cast<std::uint64_t>(time.time_since_epoch().count()), field.size()};
}

// COMMIT is not listed: such a line may lack only its newline, and be confirmed already.
constexpr auto line_prefixes = std::to_array<std::string_view>({"BEGIN", "table "});

// The plugin always has to send transaction IDs, because the annotator needs them. If the user has
// turned include-xids off, walcat removes them from the output.
bool shows_xids(const Options& given) { return option_flag(given, "include-xids").value_or(true); }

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

/// Passes on the plugin's own lines, as far as they are wanted.
class RawFilter final : public MessageHandler {
 public:
  RawFilter(change::Annotator& annotator, RecordWriter& out, bool shows_xids, const Server& server)
      : annotator_(annotator),
        out_(out),
        shows_xids_(shows_xids),
        server_version_(server.version),
        rows_(server.encoding) {}

  void take(Lsn lsn, std::string_view message) override {
    annotator_.poll();
    Scanner scanner{message};
    if (scanner.accept("table ")) {
      change(lsn, message, scanner);
    } else if (scanner.accept("BEGIN")) {
      annotator_.begin(parse_number<change::Xid>(trim(scanner.rest())).value_or(0), {});
      unwritten_begin_ = shows_xids_ ? message : "BEGIN";
    } else if (scanner.accept("COMMIT")) {
      annotator_.commit();
      const std::string_view rest = scanner.rest();
      const std::string_view time = rest.substr(std::min(rest.find(" (at "), rest.size()));
      if (unwritten_begin_.empty()) out_.write({"COMMIT", shows_xids_ ? rest : time});
      unwritten_begin_.clear();
    } else if (annotator_.wants(change::Op::message)) {
      write(message);
    }
  }

 private:
  void change(Lsn lsn, std::string_view message, Scanner& scanner) {
    read_head(scanner, head_);
    if (!annotator_.wants(head_.op)) return;
    rows_.trim();
    const auto removed = std::erase_if(head_.tables, [&](std::string_view spelling) {
      RowReader::KnownTable& known = rows_.find(spelling);
      if (is_rewrite(known.table().name, server_version_)) return true;
      if (head_.op != change::Op::truncate && annotator_.needs_columns(known.described))
        rows_.read(scanner, head_.op, known);
      return !annotator_.annotate(known.described, lsn).is_wanted;
    });
    if (removed == 0) {
      write(message);
    } else if (!head_.tables.empty()) {
      write(fmt::format("table {}: TRUNCATE:{}", fmt::join(head_.tables, ", "), scanner.rest()));
    }
  }

  void write(std::string_view message) {
    if (!unwritten_begin_.empty()) out_.write({unwritten_begin_});
    unwritten_begin_.clear();
    out_.write({message});
  }

  change::Annotator& annotator_;
  RecordWriter& out_;
  bool shows_xids_;
  int server_version_;
  RowReader rows_;
  Head head_;
  std::string unwritten_begin_;
};

class TestDecoding final : public Plugin {
 public:
  Traits traits() const override {
    return {.has_decoder = true, .has_raw_filter = true, .line_prefixes = line_prefixes};
  }

  Boundaries boundaries(const Options& options) const override {
    if (option_flag(options, "stream-changes").value_or(false))
      return {.streaming_option = "stream-changes"};
    return {.role_of = role_of, .repeatable = true, .commit_time_of = time_of_commit_line};
  }

  bool is_flag(const Option& option) const override {
    return option.is_one_of(
        {"include-xids", "include-timestamp", "skip-empty-xacts", "only-local"});
  }

  OptionUse use_when_decoding(const Option& option) const override {
    if (option.name == "only-local") return OptionUse::passed;
    const bool changes_nothing =
        option.is_one_of(
            {"include-xids", "skip-empty-xacts", "include-timestamp", "force-binary"}) ||
        (option.is_one_of({"stream-changes", "include-rewrites"}) && option.boolean() == false);
    return changes_nothing ? OptionUse::ignored : OptionUse::refused;
  }

  Options options_for_times() const override { return {{"include-timestamp", "1"}}; }

  std::unique_ptr<MessageHandler> decoder(const Options& given, change::Listener& listener,
                                          const Server& server) const override {
    return std::make_unique<Decoder>(listener, shows_xids(given), server);
  }

  Request request_for_filtering(const Options& given) const override {
    Request request{.options = given};
    if (!shows_xids(given)) request.options.push_back({"include-xids", "1"});
    return request;
  }

  std::unique_ptr<MessageHandler> raw_filter(const Options& given, change::Annotator& annotator,
                                             RecordWriter& out,
                                             const Server& server) const override {
    return std::make_unique<RawFilter>(annotator, out, shows_xids(given), server);
  }
};

}  // namespace

const Plugin& plugin() {
  static const TestDecoding instance;
  return instance;
}

}  // namespace walcat::plugin::test_decoding
