#include "walcat/source/backfill/chunk_reader.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "walcat/pg/client/copy_reader.hpp"
#include "walcat/source/snapshot/copy_text.hpp"

namespace walcat::source::backfill {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_batch = 100ms;
constexpr std::uint64_t first_row_limit = 1000;
constexpr std::uint64_t largest_row_limit = 20'000;
constexpr std::uint64_t row_limit_growth = 8;
/// Rows can be far wider than the earlier ones, so a query is abandoned at this many bytes.
constexpr std::size_t largest_query = 2 * batch_size;
constexpr std::size_t most_keys_a_query = 100;

// COPY gets its snapshot before its lock, and would see nothing of a table that is rewritten in
// between. So an earlier statement takes the lock, and each statement has a snapshot of its own.
// The index is always right for a chunk, whatever the statistics say.
constexpr const char* chunk_statements = R"(
  SET TRANSACTION READ ONLY; SET LOCAL enable_sort = off; SET LOCAL enable_indexscan = on;
  SET LOCAL max_parallel_workers_per_gather = 0; {}; {}; {}; COPY ({}) TO STDOUT)";

class ChunkReader {
 public:
  ChunkReader(pg::QueryWorker& worker, const std::string& settings, std::uint64_t most_rows)
      : worker_(worker), settings_(settings), rows_left_(most_rows) {}

  bool has_room() const {
    return bytes_ < batch_size && rows_left_ > 0 && Clock::now() < deadline_;
  }
  std::uint64_t rows_read() const { return rows_read_; }

  Chunk read(const ChunkRequest& request) {
    plan_ = request.plan.get();
    is_first_ = request.cursor.relation == 0 && !request.cursor.is_at_end;
    new_since_ = request.new_since;
    free_rows_ = request.free_rows;
    chunk_ = {.name = request.name,
              .cursor = request.cursor,
              .row_limit = request.row_limit != 0 ? request.row_limit : first_row_limit};
    if (std::string cause = request.awaited.wait(worker_.connection()); !cause.empty()) {
      give_up(Chunk::Status::delayed, std::move(cause));
    } else if (plan_->key.empty()) {
      read_whole();
      chunk_.keys_read = request.keys.size();
    } else {
      if (!request.keys.empty()) read_keys(request.keys);
      if (is_ok() && !request.cursor.is_at_end) read_range();
    }
    return std::move(chunk_);
  }

 private:
  /// What one query has brought.
  struct Fetched {
    std::uint64_t rows = 0;
    std::size_t bytes = 0;
    /// The offset of the last row in the chunk's lines, if that row passes the row filter.
    std::size_t last_offset = 0;
    /// The last row if it fails the row filter; else empty.
    std::string last_unwanted;
    bool overflowed = false;
  };

  bool is_ok() const { return chunk_.status == Chunk::Status::read; }

  void give_up(Chunk::Status status, std::string problem = {}) {
    chunk_.status = status;
    chunk_.problem = std::move(problem);
    chunk_.lines = {};
  }

  void read_whole() {
    for (const snapshot::From& relation : plan_->part.relations) {
      const Fetched fetched = fetch(relation, "", largest_row_limit);
      if (is_ok() && (fetched.overflowed || fetched.rows == largest_row_limit ||
                      chunk_.lines.size() > largest_query))
        give_up(Chunk::Status::too_large);
      if (!is_ok()) return;
    }
    chunk_.cursor.is_at_end = true;
  }

  void read_keys(std::span<const Key> keys) {
    const std::size_t asked = std::min({keys.size(), most_keys_a_query, chunk_.row_limit});
    const Fetched fetched = fetch(
        plan_->part.root, condition_for(*plan_, keys.first(asked), worker_.connection()), asked);
    if (!fetched.overflowed) chunk_.keys_read = asked;
  }

  void read_range() {
    Cursor& cursor = chunk_.cursor;
    const auto& relations = plan_->part.relations;
    auto relation = std::ranges::lower_bound(
        relations, cursor.relation, {}, [](const snapshot::From& from) { return from.table->oid; });
    for (bool is_first = true; relation != relations.end(); is_first = false) {
      if (relation->table->oid != cursor.relation) cursor = {.relation = relation->table->oid};
      if (!is_ok() || (!is_first && !has_room())) return;
      if (read_after_cursor(*relation)) ++relation;
    }
    cursor = {.is_at_end = true};
  }

  /// Returns true if the rest of the relation has been read.
  bool read_after_cursor(const snapshot::From& relation) {
    const Cursor& cursor = chunk_.cursor;
    // Most tables fit in their first chunk, and so need no query for the last key.
    if (!cursor.key.empty() && cursor.last_key.empty() && !find_last_key(relation)) return is_ok();
    const pg::Connection& connection = worker_.connection();
    const std::string end =
        cursor.key.empty() ? "" : " AND " + condition_up_to(*plan_, cursor.last_key, connection);
    return std::ranges::all_of(
        conditions_after(*plan_, cursor.key, connection),
        [&](const std::string& condition) { return read_where(relation, condition + end); });
  }

  /// False if the relation is empty, or cannot be read.
  bool find_last_key(const snapshot::From& relation) {
    const std::size_t size = chunk_.lines.size();
    const Fetched fetched = fetch(relation, last_key_query(*plan_, relation));
    if (!is_ok() || fetched.rows == 0) return false;
    chunk_.cursor.last_key = last_key_of(fetched);
    chunk_.lines.resize(size);
    return true;
  }

  /// Returns true if all rows that meet the condition have been read.
  bool read_where(const snapshot::From& relation, const std::string& condition) {
    const std::uint64_t limit =
        std::clamp<std::uint64_t>(std::max(rows_left_, free_rows_), 1, chunk_.row_limit);
    const Fetched fetched = fetch(relation, condition, limit);
    if (!is_ok() || fetched.overflowed) return false;
    if (fetched.rows == 0) return true;
    const Key reached = last_key_of(fetched);
    if (std::exchange(chunk_.cursor.key, reached) == reached) {
      give_up(Chunk::Status::failed, "the copy does not advance; the key's index may be damaged");
      return false;
    }
    if (fetched.rows < limit) return true;
    chunk_.row_limit =
        std::clamp<std::uint64_t>(batch_size * fetched.rows / fetched.bytes, 1,
                                  std::min(largest_row_limit, limit * row_limit_growth));
    // End the batch, because the next query would add about `batch_size` bytes more.
    if (fetched.bytes > batch_size / 4) deadline_ = at_once;
    return false;
  }

  Key last_key_of(const Fetched& fetched) const {
    const std::string_view line = fetched.last_unwanted.empty()
                                      ? std::string_view{chunk_.lines}.substr(fetched.last_offset)
                                      : fetched.last_unwanted;
    change::Row row;
    std::string unescaped;
    snapshot::read_copy_line(line, *plan_->part.table, row, unescaped);
    return key_of(row, nullptr, *plan_->part.table).value_or("");
  }

  Fetched fetch(const snapshot::From& relation, const std::string& condition, std::uint64_t limit) {
    return fetch(relation, chunk_query(*plan_, relation, condition, limit));
  }

  Fetched fetch(const snapshot::From& relation, const std::string& query) {
    pg::Connection& connection = worker_.connection();
    const Cursor& cursor = chunk_.cursor;
    const std::string is_new =
        is_written_since(*plan_, relation, cursor.key, new_since_, connection) + " AS is_new";
    pg::CopyReader copy{connection};
    copy.begin(fmt::format(chunk_statements, settings_, chunk_query(*plan_, relation, "", 0),
                           plan_check(*plan_, relation, {cursor.key, cursor.last_key},
                                      std::exchange(is_first_, false), is_new, connection),
                           query));
    Fetched fetched = receive(copy);
    bytes_ += fetched.bytes;
    count(fetched.rows);
    if (fetched.overflowed) return fetched;
    // Of several statements, the result is the last that has rows: the check of the plan.
    const pg::Result& result = copy.result();
    if (!copy.error().empty()) {
      note_failure(copy, connection);
    } else if (!result.is_true("holds")) {
      give_up(Chunk::Status::outdated);
    } else if (!result.is_true("keys_hold")) {
      give_up(Chunk::Status::failed, "the server reads the text of a key as another value");
    }
    chunk_.is_among_new_rows = result.is_true("is_new");
    return fetched;
  }

  void count(std::uint64_t rows) {
    const std::uint64_t free = std::min(rows, free_rows_);
    free_rows_ -= free;
    chunk_.free_rows_used += free;
    rows_read_ += rows - free;
    rows_left_ -= std::min(rows_left_, rows - free);
  }

  Fetched receive(pg::CopyReader& copy) {
    const std::size_t size_before = chunk_.lines.size();
    Fetched fetched;
    while (const auto line = copy.await_next()) {
      std::string_view row = *line;
      if (fetched.bytes > largest_query) {
        worker_.disconnect();
        chunk_.lines.resize(size_before);
        chunk_.row_limit = std::max<std::uint64_t>(1, fetched.rows / 2);
        fetched.overflowed = true;
        return fetched;
      }
      ++fetched.rows;
      fetched.bytes += row.size();
      const bool is_wanted = plan_->part.row_filter.empty() || row.front() == 't';
      // A table without columns has no tab after the filter's verdict.
      if (!plan_->part.row_filter.empty())
        row.remove_prefix(std::min<std::size_t>(2, row.size() - 1));
      fetched.last_offset = chunk_.lines.size();
      fetched.last_unwanted.clear();
      (is_wanted ? chunk_.lines : fetched.last_unwanted) += row;
    }
    return fetched;
  }

  void note_failure(const pg::CopyReader& copy, const pg::Connection& connection) {
    const pg::Result& result = copy.result();
    const std::string_view state = result.sqlstate();
    if (state.empty() || !connection.is_open()) throw Error{ErrorKind::disconnected, copy.error()};
    // A lock timeout, a deadlock or a conflict with recovery is temporary.
    const bool passes = state == pg::sqlstate::lock_not_available || state.starts_with("40");
    const bool has_gone =
        state != pg::sqlstate::insufficient_privilege && result.is_invalid_query();
    const Chunk::Status otherwise = has_gone ? Chunk::Status::outdated : Chunk::Status::failed;
    // The message of a data exception may quote the cursor.
    const bool may_reveal = plan_->part.table->masks_columns && state.starts_with("22");
    give_up(passes ? Chunk::Status::delayed : otherwise,
            may_reveal ? fmt::format("a value is invalid (SQLSTATE {})", state)
                       : std::string{result.error_field(PG_DIAG_MESSAGE_PRIMARY)});
  }

  pg::QueryWorker& worker_;
  const std::string& settings_;
  Instant deadline_ = Clock::now() + longest_batch;
  std::size_t bytes_ = 0;
  std::uint64_t rows_left_;
  std::uint64_t rows_read_ = 0;
  // These belong to the current request.
  const CopyPlan* plan_ = nullptr;
  bool is_first_ = false;
  catalog::Xid new_since_ = 0;
  std::uint64_t free_rows_ = 0;
  Chunk chunk_;
};

}  // namespace

Batch read_batch(Reading& reading, const std::vector<ChunkRequest>& requests,
                 std::uint64_t most_rows, const std::string& settings, Lsn passed) {
  reading.worker.renew();
  ChunkReader reader{reading.worker, settings, most_rows};
  Batch batch;
  for (const ChunkRequest& request : requests) {
    batch.chunks.push_back(reader.read(request));
    const Chunk& chunk = batch.chunks.back();
    // The next table waits until this one is finished, or has had its turn.
    if (!reader.has_room() || (chunk.status == Chunk::Status::read && !chunk.cursor.is_at_end))
      break;
  }
  batch.rows_read = reader.rows_read();
  batch.bound = reading.bounds.read(reading.worker.connection(), passed);
  return batch;
}

}  // namespace walcat::source::backfill
