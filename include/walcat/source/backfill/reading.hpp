#pragma once

#include "walcat/catalog/visibility.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/pg/client/query_worker.hpp"
#include "walcat/source/backfill/awaited.hpp"

namespace walcat::source::backfill {

/// A snapshot taken after some queries, and a WAL position that covers all that they saw.
struct Bound {
  catalog::Visibility visibility;
  /// Once the stream is here, it has brought every transaction that any earlier query has seen.
  Lsn position;
};

/// Finds bounds that the stream is sure to reach soon.
class BoundReader {
 public:
  /// On a primary, the bound lies beyond `passed`, and beyond any position of an earlier run.
  /// `passed` comes from Context::position_to_pass.
  Bound read(pg::Connection& connection, Lsn passed);

 private:
  Bound last_bound_;
  bool on_standby_ = false;
};

/// The thread and the connection that chunks and inspections share.
struct Reading {
  Reading(pg::Parameters parameters, const Notifier& finished)
      : worker(std::move(parameters), finished) {}

  /// Only the worker's tasks use this member.
  BoundReader bounds;
  pg::QueryWorker worker;
};

}  // namespace walcat::source::backfill
