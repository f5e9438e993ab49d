#include "walcat/plugin/wal2json/plugin.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/plugin/table_cache.hpp"
#include "walcat/plugin/wal2json/syntax.hpp"

namespace walcat::plugin::wal2json {
namespace {

using change::Op;
using change::op_names;

constexpr auto line_prefixes =
    std::to_array<std::string_view>({R"({"action":")", R"({"change":[)", R"({"xid":)",
                                     R"({"nextlsn":")", R"({"timestamp":")", R"({"origin":)"});

/// `given` are the user's options. The plugin must run with the result of `options_for_filtering`.
class RawFilter final : public MessageHandler {
 public:
  RawFilter(const Settings& given, const Boundaries& boundaries, change::Annotator& annotator,
            RecordWriter& out, Encoding encoding)
      : annotator_(annotator),
        out_(out),
        encoding_(std::move(encoding)),
        role_of_(boundaries.role_of),
        format_1_(given.version == 1),
        joins_chunks_(given.has_one_line_a_transaction()),
        shows_brackets_(format_1_ || given.transaction),
        shows_schemas_(given.schemas),
        shows_xids_(given.xids),
        separator_(joins_chunks_ && given.pretty ? "\n" : "") {}

  void take(Lsn lsn, std::string_view message) override {
    annotator_.poll();
    const Role role = role_of_(message);
    if (role == Role::begin) {
      annotator_.begin(xid_in(message), {});
      const Record head = shows_xids_ ? Record{message} : without_xid(message);
      head_.assign(head.bytes).append(head.more);
      begun_ = false;
    } else if (role == Role::change) {
      change(lsn, message);
    } else if (format_1_ ? message.starts_with('{') : message.starts_with(R"({"action":"M")")) {
      if (annotator_.wants(Op::message))
        out_.write(shown(message));  // A message outside a transaction.
    } else {
      annotator_.commit();
      if (begun_ && shows_brackets_)
        out_.write(format_1_ ? Record{separator_, message} : shown(message));
    }
  }

 private:
  void change(Lsn lsn, std::string_view message) {
    const Op op = op_of(message);
    if (!annotator_.wants(op)) return;
    if (op == Op::message) {
      write(message);
      return;
    }
    const Member schema = find_member(message, R"("schema":)");
    const Member name = find_member(message, R"("table":)");
    if (name.begin < schema.end) throw Error{ErrorKind::undecodable, "malformed wal2json message"};
    tables_.trim();
    change::Described& table =
        tables_.get(message.substr(schema.begin, name.end - schema.begin), [&] {
          return change::Described{
              {.name = {name_from(schema.value), name_from(name.value)}, .has_all_columns = false}};
        });
    if (op != Op::truncate && annotator_.needs_columns(table)) describe(message, op, table);
    if (!annotator_.annotate(table, lsn).is_wanted) return;
    if (shows_schemas_) {
      write(message);
    } else {
      write(std::string{message}.erase(schema.begin, name.begin - schema.begin));
    }
  }

  void describe(std::string_view message, Op op, change::Described& described) const {
    const change::Table& table = *described.table;
    // An update leaves out large values that it has not changed.
    change::Table next{.name = table.name, .has_all_columns = op == Op::insert};
    for (const std::string_view name : column_names(message, format_1_))
      next.columns.push_back({.name = name_from(name), .index = next.columns.size()});
    auto known = table.columns.begin();
    const bool all_known = std::ranges::all_of(next.columns, [&](const change::Column& column) {
      known = std::ranges::find(known, table.columns.end(), column.name, &change::Column::name);
      return known != table.columns.end();
    });
    const bool is_as_whole = table.has_all_columns && next.columns.size() == table.columns.size();
    if (!all_known || (next.has_all_columns && !is_as_whole))
      described = change::Described{std::move(next)};
  }

  std::string name_from(std::string_view escaped) const {
    return unescape(encoding_.to_utf8(escaped));
  }

  /// Removes the xid unless the user wants it. In format 1, only a transaction's head has an xid.
  Record shown(std::string_view message) const {
    return shows_xids_ || format_1_ ? Record{message} : without_xid(message);
  }

  Op op_of(std::string_view message) const {
    const std::string_view word =
        find_member(message, format_1_ ? R"("kind":)" : R"("action":)").value;
    // Format 1 spells the operation out, as "insert". Format 2 has only the initial, as "I".
    const auto* const name = std::ranges::find_if(op_names, [&](std::string_view candidate) {
      return !word.empty() && candidate.starts_with(lower_case(word));
    });
    if (name == op_names.end()) throw Error{ErrorKind::undecodable, "unknown wal2json action"};
    return static_cast<Op>(name - op_names.begin());
  }

  void write(std::string_view message) {
    const bool is_first = !std::exchange(begun_, true);
    if (is_first && shows_brackets_) out_.write({.bytes = head_, .unfinished = joins_chunks_});
    if (!format_1_ || !is_first) {
      out_.write(format_1_ ? Record{separator_, message, joins_chunks_} : shown(message));
      return;
    }
    // If the filter has left out the elements before this one, its leading comma has to go.
    std::string first{message};
    if (const auto start = first.find_first_not_of('\t');
        start != std::string::npos && first[start] == ',') {
      first.erase(start, 1);
    }
    out_.write({separator_, first, joins_chunks_});
  }

  change::Annotator& annotator_;
  RecordWriter& out_;
  Encoding encoding_;
  Role (*role_of_)(std::string_view);
  bool format_1_;
  bool joins_chunks_;
  bool shows_brackets_;
  bool shows_schemas_;
  bool shows_xids_;
  std::string_view separator_;

  TableCache<std::string, change::Described, std::string_view> tables_;
  std::string head_;
  bool begun_ = false;
};

/// Makes the plugin send what the filter needs: one change per message, with its schema, and a
/// begin and a commit with the transaction's ID. The filter removes what the user did not ask for.
Options options_for_filtering(Options given) {
  const Settings settings = Settings::parse_leniently(given);
  if (!settings.xids) given.push_back({"include-xids", "1"});
  if (!settings.schemas) given.push_back({"include-schemas", "1"});
  if (settings.has_one_line_a_transaction()) given.push_back({"write-in-chunks", "1"});
  if (settings.version != 1 && !settings.transaction) given.push_back({"include-transaction", "1"});
  return given;
}

class Wal2json final : public Plugin {
 public:
  Traits traits() const override {
    return {.has_raw_filter = true,
            .ignores_two_phase = true,
            .format = "wal2json",
            .line_prefixes = line_prefixes};
  }

  Boundaries boundaries(const Options& options) const override {
    return boundaries_under(Settings::parse_leniently(options));
  }

  bool is_flag(const Option& option) const override {
    return option.name.starts_with("include-") ||
           option.is_one_of({"numeric-data-types-as-string", "pretty-print", "write-in-chunks"});
  }

  Request request_for_filtering(const Options& given) const override {
    return {.options = options_for_filtering(given),
            .indivisible = Settings::parse_leniently(given).has_one_line_a_transaction()};
  }

  std::unique_ptr<MessageHandler> raw_filter(const Options& given, change::Annotator& annotator,
                                             RecordWriter& out,
                                             const Server& server) const override {
    return std::make_unique<RawFilter>(Settings::parse_leniently(given),
                                       boundaries(options_for_filtering(given)), annotator, out,
                                       server.encoding);
  }
};

}  // namespace

const Plugin& plugin() {
  static const Wal2json instance;
  return instance;
}

}  // namespace walcat::plugin::wal2json
