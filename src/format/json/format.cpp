#include "walcat/format/json/format.hpp"

#include <array>
#include <optional>

#include <fmt/core.h>

#include "walcat/base/encoding.hpp"
#include "walcat/format/emitter.hpp"
#include "walcat/format/json/schema_lines.hpp"
#include "walcat/format/json_row.hpp"
#include "walcat/format/json_text.hpp"
#include "walcat/value/time.hpp"

namespace walcat::format::json {
namespace {

using namespace std::string_view_literals;

std::string position(Lsn lsn) { return lsn ? '"' + lsn.padded() + '"' : "null"; }

std::string time_of(const change::Transaction& transaction) {
  if (!transaction.time || transaction.is_snapshot) return "null";
  std::string text = "\"";
  append_iso_timestamp(text, value::Timestamp::of(transaction.time->time_since_epoch().count()),
                       'T', 6);
  return text + "+00:00\"";
}

class JsonFormatter final : public change::Formatter {
 public:
  JsonFormatter(const Settings& settings, const change::Context& context, RecordWriter& out)
      : settings_(settings), context_(context), out_(settings, out) {
    if (settings.schema_changes) schema_lines_.emplace(context);
  }

  void begin(const change::Transaction& transaction) override;
  void describe(const change::Table& table) override;
  void change(const change::Change& change) override;
  void message(const change::Message& message) override;
  void notice(const change::Notice& notice) override;
  void commit(const change::Transaction& transaction) override;

 private:
  struct Plan {
    std::string names;
    JsonRows rows;
  };

  /// A change's line up to the value of "seq". It is kept, because most lines begin like the last.
  struct Head {
    std::optional<change::Op> op;
    std::uint64_t table = 0;  ///< The table's serial number.
    std::string text;
  };

  const std::string& head_of(const change::Change& change, const std::string& names);
  void report_mismatch(const change::Change& change, const change::Column& column);
  /// Returns where to note long values.
  LongValues* start_line(std::string_view op);
  void append_place(std::uint64_t seq);
  std::string_view end_line();

  Settings settings_;
  change::Context context_;
  Emitter out_;
  std::optional<SchemaLines> schema_lines_;
  Plans<Plan> plans_;
  std::string line_;
  bool in_snapshot_ = false;
  bool has_existing_rows_ = false;
  /// Whether the transaction gets a first and a last line.
  bool is_bracketed_ = false;
  // The transaction's members, which go before and after "seq".
  std::string xid_;
  std::string lsn_and_time_;
  Head head_;
  /// What follows the value of "seq" in a change's line.
  std::string before_key_;
};

void JsonFormatter::begin(const change::Transaction& transaction) {
  out_.begin(transaction);
  if (schema_lines_) schema_lines_->begin(transaction, position(transaction.commit_lsn));
  in_snapshot_ = transaction.is_snapshot;
  has_existing_rows_ = transaction.has_existing_rows();
  is_bracketed_ = in_snapshot_ || (settings_.transactions && !transaction.is_backfill);
  const change::Xid xid = transaction.xid.value_or(0);
  xid_ = R"(,"xid":)" + (xid != 0 && !transaction.hides_xid ? std::to_string(xid) : "null");
  lsn_and_time_ =
      fmt::format(R"(,"lsn":{},"time":{})", position(transaction.commit_lsn), time_of(transaction));
  head_.op.reset();
  before_key_.assign(lsn_and_time_) += R"(,"key":)";
  if (!is_bracketed_) return;
  start_line(in_snapshot_ ? "snapshot_begin" : "begin");
  if (!in_snapshot_) line_.append(xid_).append(lsn_and_time_);
  out_.write_begin(end_line());
}

void JsonFormatter::describe(const change::Table& table) {
  if (const auto line = schema_lines_ ? schema_lines_->line_for(table) : std::nullopt)
    out_.broadcast(table.name, "schema", std::nullopt, *line);
}

void JsonFormatter::change(const change::Change& change) {
  const change::Table& table = *change.table;
  describe(table);

  using enum JsonRows::Part;
  ValueWriter values{settings_.values, settings_.numbers_as_strings, out_.begin_line()};
  const Plan& plan =
      plans_.of(table, [&] { return Plan{name_members(table.name), JsonRows{table}}; });
  line_ = head_of(change, plan.names);
  append_number(line_, change.seq);
  plan.rows.append(line_ += before_key_, key, keyed_row(change), change.old_row, values);
  plan.rows.append(line_ += R"(,"new":)"sv, all, change.new_row, change.old_row, values);
  plan.rows.append(line_ += R"(,"old":)"sv, all, change.old_row, nullptr, values);
  JsonRows::append_unchanged(line_, change);
  if (change.op == change::Op::truncate)
    line_ += fmt::format(R"(,"cascade":{},"restart_identity":{})", change.cascades,
                         change.restarts_identity);
  plan.rows.append_lost_bytes(line_, change);
  if (values.mismatched_column() != nullptr) report_mismatch(change, *values.mismatched_column());
  out_.write_change(change, end_line());
  release_room(line_);
}

const std::string& JsonFormatter::head_of(const change::Change& change, const std::string& names) {
  if (head_.op != change.op || head_.table != change.table->serial) {
    head_.op = change.op;
    head_.table = change.table->serial;
    head_.text.assign(R"({"op":")").append(has_existing_rows_ ? "read" : name_of(change.op)) += '"';
    head_.text.append(names).append(xid_).append(R"(,"seq":)");
  }
  return head_.text;
}

void JsonFormatter::report_mismatch(const change::Change& change, const change::Column& column) {
  context_.warnings.doubt(fmt::format("the type of {} had other fields at the time of a change",
                                      column_subject(*change.table, column)),
                          "such values are written as strings");
}

void JsonFormatter::message(const change::Message& message) {
  LongValues* const long_values = start_line(name_of(change::Op::message));
  if (message.transactional) {
    append_place(message.seq);
  } else {
    line_ += fmt::format(R"(,"xid":null,"seq":{},"lsn":{},"time":null)", message.seq,
                         position(message.lsn));
  }
  line_ += R"(,"prefix":)";
  append_string(line_, message.prefix);
  line_ += message.transactional ? R"(,"transactional":true)" : R"(,"transactional":false)";
  if (message.is_text) {
    line_ += R"(,"content":)";
    append_string(line_, message.text, long_values);
  } else {
    line_ += R"(,"content_base64":)";
    append_base64_string(line_, message.content);
  }
  if (is_lossy(message.prefix, message.prefix_bytes)) {
    append_base64_string(line_ += R"(,"base64":{"prefix":)", message.prefix_bytes);
    line_ += '}';
  }
  out_.write_message(message, end_line());
  release_room(line_);
}

void JsonFormatter::notice(const change::Notice& notice) {
  constexpr std::array ops{"backfill_begin", "backfill_end", "stale"};
  const std::string_view op = ops.at(static_cast<std::size_t>(notice.kind));
  start_line(op);
  line_ += name_members(notice.table);
  append_place(notice.seq);
  append_string(line_ += R"(,"reason":)", notice.reason);
  if (notice.kind == change::Notice::Kind::end) append_number(line_ += R"(,"rows":)", notice.rows);
  out_.broadcast(notice.table, op, notice.seq, end_line());
}

void JsonFormatter::commit(const change::Transaction& transaction) {
  if (schema_lines_) schema_lines_->commit();
  if (!is_bracketed_) return;
  start_line(in_snapshot_ ? "snapshot_end" : "commit");
  line_ += in_snapshot_ ? fmt::format(R"(,"rows":{})", transaction.changes) : xid_ + lsn_and_time_;
  line_ += R"(,"end_lsn":)" + position(transaction.end_lsn);
  out_.write_commit(transaction, end_line());
}

LongValues* JsonFormatter::start_line(std::string_view op) {
  line_.assign(R"({"op":")").append(op) += '"';
  return out_.begin_line();
}

void JsonFormatter::append_place(std::uint64_t seq) {
  line_.append(xid_).append(R"(,"seq":)");
  append_number(line_, seq);
  line_ += lsn_and_time_;
}

std::string_view JsonFormatter::end_line() { return line_ += '}'; }

constexpr auto line_prefixes = std::to_array<std::string_view>({R"({"op":")"});

constexpr auto backfill_prefixes = std::to_array<std::string_view>(
    {R"({"op":"read")", R"({"op":"backfill_)", R"({"op":"stale")", R"({"op":"schema")"});

change::TableNeeds json_needs(const Settings& settings) {
  return {.keys = true,
          .relation = settings.schema_changes,
          .type_names = settings.schema_changes,
          .structures = settings.values == change::Values::json,
          .definitions = settings.schema_changes,
          .defaults = settings.schema_changes};
}

}  // namespace

const Format& format() {
  static const Format instance{
      .name = "json",
      .abilities = {.has_rows = true,
                    .backfills = true,
                    .shows_schema_changes = true,
                    .is_adjustable = true},
      .names_partition_roots = true,
      .plugin_hint = "It decodes pgoutput and test_decoding. Create a slot of either.",
      .line_prefixes = line_prefixes,
      .backfill_lines = {backfill_prefixes},
      .styles = value::Styles::standard,
      .needs = json_needs,
      .formatter = make_formatter<JsonFormatter>};
  return instance;
}

}  // namespace walcat::format::json
