#pragma once

#include <memory>
#include <string>

#include "walcat/source/backfill/chunk_reader.hpp"
#include "walcat/source/snapshot/reader.hpp"

namespace walcat::source::backfill {

/// Reads a table whole, in one transaction. The functions are tasks for one QueryWorker.
class WholeReader {
 public:
  struct Request {
    std::shared_ptr<const CopyPlan> plan;
    /// As in ChunkRequest.
    Awaited awaited;
    bool uses_slot = false;
    /// As for BoundReader::read.
    Lsn passed;
  };

  struct Start {
    Chunk::Status status = Chunk::Status::read;
    std::string problem;
    /// With a slot, the rows show exactly the transactions that commit before this position.
    /// Otherwise this is the position of a Bound.
    Lsn position;
  };

  struct Block {
    /// In the text format of COPY.
    std::string lines;
    std::uint64_t rows = 0;
    bool is_last = false;
  };

  Start begin(pg::QueryWorker& worker, const snapshot::Scope& scope, const Request& request);
  Block read(pg::QueryWorker& worker, std::uint64_t most_rows);
  void end(pg::QueryWorker& worker);

 private:
  std::unique_ptr<snapshot::Reader> reader_;
};

}  // namespace walcat::source::backfill
