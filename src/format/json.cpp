#include "walcat/format/json.hpp"

#include <fmt/core.h>

#include "walcat/format/json_row.hpp"
#include "walcat/format/json_text.hpp"

namespace walcat::format {
namespace {

std::string position(Lsn lsn) { return lsn ? '"' + lsn.padded() + '"' : "null"; }

}  // namespace

void JsonFormatter::begin(const change::Transaction& transaction) {
  in_snapshot_ = transaction.is_snapshot;
  xid_ = R"(,"xid":)" + (transaction.xid ? std::to_string(*transaction.xid) : "null");
  lsn_and_time_ = fmt::format(R"(,"lsn":{},"time":{})", position(transaction.commit_lsn),
                              transaction.time && !in_snapshot_
                                  ? '"' + date_and_time(*transaction.time, 'T') + "+00:00\""
                                  : "null");
  if (!in_snapshot_ && !settings_.transactions) return;
  start_line(in_snapshot_ ? "snapshot_begin" : "begin");
  if (!in_snapshot_) line_.append(xid_).append(lsn_and_time_);
  end_line();
}

void JsonFormatter::change(const change::Change& change) {
  const change::Table& table = *change.table;
  start_line(in_snapshot_ ? "read" : name_of(change.op));
  line_ += R"(,"schema":)";
  append_string(line_, table.name.schema);
  line_ += R"(,"table":)";
  append_string(line_, table.name.name);
  append_place(change.seq);

  const bool quoted = settings_.numbers_as_strings;
  append_key(line_ += R"(,"key":)", keyed_row(change), change.old_row, quoted);
  append_row(line_ += R"(,"new":)", change.new_row, change.old_row, quoted);
  append_row(line_ += R"(,"old":)", change.old_row, nullptr, quoted);
  if (change.new_row != nullptr) append_unchanged(line_, *change.new_row, change.old_row);
  end_line();
}

void JsonFormatter::message(const change::Message& message) {
  start_line(name_of(Op::message));
  if (message.transactional) {
    append_place(message.seq);
  } else {
    line_ += fmt::format(R"(,"xid":null,"seq":{},"lsn":{},"time":null)", message.seq,
                         position(message.lsn));
  }
  line_ += R"(,"prefix":)";
  append_string(line_, message.prefix);
  line_ += message.transactional ? R"(,"transactional":true)" : R"(,"transactional":false)";
  if (encoding_.is_text(message.content)) {
    line_ += R"(,"content":)";
    append_string(line_, message.content);
  } else {
    line_ += R"(,"content_base64":)";
    append_base64_string(line_, message.content);
  }
  end_line();
}

void JsonFormatter::commit(const change::Transaction& transaction) {
  if (!in_snapshot_ && !settings_.transactions) return;
  start_line(in_snapshot_ ? "snapshot_end" : "commit");
  line_ += in_snapshot_ ? fmt::format(R"(,"rows":{})", transaction.changes) : xid_ + lsn_and_time_;
  line_ += R"(,"end_lsn":)" + position(transaction.end_lsn);
  end_line();
}

void JsonFormatter::start_line(std::string_view op) {
  line_.assign(R"({"op":")").append(op) += '"';
}

void JsonFormatter::append_place(std::uint64_t seq) {
  line_.append(xid_).append(R"(,"seq":)");
  append_number(line_, seq);
  line_ += lsn_and_time_;
}

void JsonFormatter::end_line() {
  line_ += '}';
  out_.write({line_});
}

}  // namespace walcat::format
