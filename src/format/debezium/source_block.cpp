#include "walcat/format/debezium/source_block.hpp"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/format/debezium/text.hpp"

namespace walcat::format::debezium {
namespace {

using namespace std::string_view_literals;

/// This state's text has three numbers, with spaces between: the format version 1, the commit's
/// end, and its time in microseconds.
constexpr const char* last_commit_state = "last_commit";

}  // namespace

SourceBlock::SourceBlock(const Options& options, std::string_view database,
                         const change::Context& context)
    : context_(context),
      name_(quoted_text(options.prefix)),
      database_(quoted_text(database)),
      no_mark_(options.defaults_replace_nulls ? R"("false")" : "null") {
  const SourceStates& states = context.states.states();
  const auto stored = states.find(last_commit_state);
  if (stored == states.end()) return;
  const auto parts = split(stored->second, ' ');
  const bool is_known = parts.size() == 3 && parts[0] == "1";
  const auto end = is_known ? parse_number<std::uint64_t>(parts[1]) : std::nullopt;
  const auto time = is_known ? parse_number<std::int64_t>(parts[2]) : std::nullopt;
  if (!end || !time) {
    throw Error{ErrorKind::refused,
                fmt::format("the stored state \"{}\" is damaged", last_commit_state)};
  }
  last_commit_ = {Lsn{*end}, change::Time{std::chrono::microseconds{*time}}};
}

void SourceBlock::begin(const change::Transaction& transaction) {
  in_backfill_ = transaction.is_backfill;
  if (in_backfill_) {
    // The rows are as of the last commit, so they take its place and time.
    prepare(last_commit_.time != change::Time{} ? last_commit_.time : context_.tracker.time(),
            last_commit_.end ? last_commit_.end : transaction.commit_lsn, {});
  } else if (transaction.is_snapshot) {
    prepare(transaction.time.value_or(change::Time{}), {}, {});
  } else {
    // "sequence" begins with the previous commit's end, and consumers drop a record whose sequence
    // goes back. If that end is unknown, use this commit's start, which is at least as high.
    const bool is_known = last_commit_.end && last_commit_.end <= transaction.commit_lsn;
    prepare(transaction.time.value_or(change::Time{}),
            is_known ? last_commit_.end : transaction.commit_lsn, transaction.xid);
  }
}

void SourceBlock::commit(const change::Transaction& transaction) {
  if (!transaction.is_backfill)
    remember({transaction.end_lsn, transaction.time.value_or(change::Time{})});
}

void SourceBlock::pass_message(Lsn lsn) {
  in_backfill_ = false;
  prepare(last_commit_.time, lsn, {});
  remember({lsn, last_commit_.time});
}

void SourceBlock::remember(Commit commit) {
  last_commit_ = commit;
  context_.states.set_derived_state(
      last_commit_state,
      fmt::format("1 {} {}", commit.end.value(), commit.time.time_since_epoch().count()));
}

void SourceBlock::prepare(change::Time time, Lsn last_commit, std::optional<change::Xid> xid) {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max() / 1000;
  const std::int64_t microseconds = time.time_since_epoch().count();
  milliseconds_ = std::chrono::floor<std::chrono::milliseconds>(time).time_since_epoch().count();
  append_number(times_.assign(R"(,"ts_ms":)"sv), milliseconds_);
  before_mark_.assign(R"(,"source":{"version":"3.4.1.walcat","connector":"postgresql","name":)"sv);
  before_mark_.append(name_).append(times_).append(R"(,"snapshot":)"sv);

  const std::size_t finer = times_.size();
  append_number(times_ += R"(,"ts_us":)"sv, microseconds);
  append_number(times_ += R"(,"ts_ns":)"sv, std::clamp(microseconds, -most, most) * 1000);
  before_names_.assign(R"(\"]")"sv).append(times_, finer);

  std::string& sequence = before_sequence_lsn_;
  sequence.assign(R"(,"db":)"sv).append(database_).append(R"(,"sequence":"[)"sv);
  if (last_commit) append_number(sequence += R"(\")"sv, last_commit.value());
  sequence += last_commit ? R"(\",\")"sv : R"(null,\")"sv;

  before_lsn_ = R"(,"txId":)"sv;
  if (xid) {
    append_number(before_lsn_, *xid);
  } else {
    before_lsn_ += "null"sv;
  }
  before_lsn_ += R"(,"lsn":)"sv;
}

void SourceBlock::append(std::string& out, std::string_view names, Lsn lsn,
                         std::string_view mark) const {
  out += before_mark_;
  if (mark.empty()) {
    out += no_mark_;
  } else {
    append_string(out, mark);
  }
  out += before_sequence_lsn_;
  // A backfilled row has 0 here. The next transaction's changes have to sort after it, and their
  // LSNs may lie before the last commit.
  append_number(out, in_backfill_ ? 0 : lsn.value());
  out.append(before_names_).append(names).append(before_lsn_);
  if (in_backfill_) {
    out += "null"sv;
  } else {
    append_number(out, lsn.value());
  }
  out += R"(,"xmin":null})"sv;
}

}  // namespace walcat::format::debezium
