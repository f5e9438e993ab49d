#pragma once

#include <memory>
#include <string>
#include <vector>

#include "walcat/source/backfill/copy_plan.hpp"
#include "walcat/source/backfill/reading.hpp"
#include "walcat/source/backfill/table_states.hpp"

namespace walcat::source::backfill {

/// About how much is read at a time. The stream waits while that is written.
inline constexpr std::size_t batch_size = std::size_t{1} << 20U;

struct ChunkRequest {
  Name name;
  std::shared_ptr<const CopyPlan> plan;
  Cursor cursor;
  /// Rows to read first, wherever the cursor is.
  std::vector<Key> keys;
  /// The stream has brought their changes, or never will, so the chunk must not lack them.
  Awaited awaited;
  /// From the table's last chunk; 0 if there is none.
  std::uint64_t row_limit = 0;
  /// As in NewRows.
  catalog::Xid new_since = 0;
  /// So many rows do not count toward the batch's limit.
  std::uint64_t free_rows = 0;
};

struct Chunk {
  enum class Status : std::uint8_t {
    read,
    too_large,  ///< It has no key, and does not fit in one chunk.
    outdated,   ///< The table has been altered since the plan was made.
    delayed,    ///< `problem` is likely to pass.
    failed,
  };

  Name name;
  Status status = Status::read;
  std::string problem;
  /// In the text format of COPY.
  std::string lines;
  /// After the chunk.
  Cursor cursor;
  /// How many of the request's keys it covers.
  std::size_t keys_read = 0;
  /// It began at a row that was written since the request's `new_since`.
  bool is_among_new_rows = false;
  std::uint64_t free_rows_used = 0;
  std::uint64_t row_limit = 0;
};

struct Batch {
  /// For the first few requests.
  std::vector<Chunk> chunks;
  /// With those that a row filter has left out, and without the free ones.
  std::uint64_t rows_read = 0;
  Bound bound;
};

/// Reads chunks until it has `batch_size` bytes or `most_rows`, each part in a short transaction.
/// `passed` is as for a BoundReader. Throws if the connection fails.
Batch read_batch(Reading& reading, const std::vector<ChunkRequest>& requests,
                 std::uint64_t most_rows, const std::string& settings, Lsn passed);

}  // namespace walcat::source::backfill
