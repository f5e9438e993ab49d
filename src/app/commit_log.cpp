#include "walcat/app/commit_log.hpp"

#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace walcat::app {
namespace {

// An ID gets the epoch that brings it closest to the newest one. A status is NULL if it is too old.
constexpr const char* aborted_query = R"(
SELECT EXISTS (
  SELECT FROM unnest('{{{0}}}'::int8[], '{{{1}}}'::int8[]) w (word, bits), generate_series(0, {2} - 1) b,
    CAST(pg_snapshot_xmax(pg_current_snapshot())::text AS int8) newest
  WHERE CASE WHEN bits >> b & 1 = 1 THEN coalesce(pg_xact_status(
    (newest + (word * {2} + b - newest)::bit(32)::int4)::text::xid8), 'aborted') = 'aborted' END) AS any)";

}  // namespace

void ServerCommitLog::ask(const plugin::XidSet& xids) {
  if (!worker_) worker_.emplace(parameters_, answered_);
  std::string query =
      fmt::format(aborted_query, fmt::join(xids.words() | std::views::keys, ","),
                  fmt::join(xids.words() | std::views::values, ","), plugin::XidSet::word_size);
  answer_ = worker_->submit([query = std::move(query)](pg::QueryWorker& worker) {
    const bool has_aborted =
        worker.connection().query(query, "ask which savepoints were rolled back").is_true("any");
    worker.disconnect();
    return has_aborted;
  });
}

std::optional<bool> ServerCommitLog::take() {
  answered_.clear();
  try {
    return is_ready(answer_) ? std::optional{answer_.get()} : std::nullopt;
  } catch (const Error& error) {
    throw Error{ErrorKind::cannot_reassemble, error.what()};
  }
}

}  // namespace walcat::app
