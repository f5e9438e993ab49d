#pragma once

#include <memory>
#include <string>
#include <vector>

#include "walcat/source/backfill/copy_plan.hpp"
#include "walcat/source/backfill/reading.hpp"
#include "walcat/source/backfill/table_states.hpp"

namespace walcat::source::backfill {

/// About how many bytes are read at a time. The stream waits while they are written.
inline constexpr std::size_t batch_size = std::size_t{1} << 20U;

struct ChunkRequest {
  Name name;
  std::shared_ptr<const CopyPlan> plan;
  Cursor cursor;
  /// Rows to read first, wherever the cursor is.
  std::vector<Key> keys;
  /// The chunk has to include these transactions' changes, which were streamed or never will be.
  Awaited awaited;
  /// The LIMIT that the table's last chunk recommended; 0 if there was no chunk.
  std::uint64_t row_limit = 0;
  /// As NewRows::since.
  catalog::Xid new_since = 0;
  /// This many rows may be read without counting toward the batch's limit.
  std::uint64_t free_rows = 0;
};

struct Chunk {
  enum class Status : std::uint8_t {
    read,
    too_large,  ///< The table has no key, and does not fit in one chunk.
    outdated,   ///< The table has been altered since the plan was made.
    delayed,    ///< `problem` is likely to be temporary.
    failed,
  };

  Name name;
  Status status = Status::read;
  std::string problem;
  /// In the text format of COPY.
  std::string lines;
  /// The cursor after this chunk.
  Cursor cursor;
  /// How many of the request's `keys` were read.
  std::size_t keys_read = 0;
  /// The chunk began at a row that was written since the request's `new_since`.
  bool is_among_new_rows = false;
  std::uint64_t free_rows_used = 0;
  std::uint64_t row_limit = 0;
};

struct Batch {
  /// One chunk for each of the first few requests; the other requests were not served.
  std::vector<Chunk> chunks;
  /// Includes the rows that a row filter has left out, but not a request's `free_rows`.
  std::uint64_t rows_read = 0;
  Bound bound;
};

/// Reads chunks until it has `batch_size` bytes or `most_rows` rows. Each query is a short
/// transaction. `passed` is as for BoundReader::read. Throws if the connection fails.
Batch read_batch(Reading& reading, const std::vector<ChunkRequest>& requests,
                 std::uint64_t most_rows, const std::string& settings, Lsn passed);

}  // namespace walcat::source::backfill
