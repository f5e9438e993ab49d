#pragma once

#include <string>

#include "walcat/pg/client/query_worker.hpp"
#include "walcat/source/backfill/awaited.hpp"
#include "walcat/source/backfill/bound.hpp"

namespace walcat::source::backfill {

/// The thread and the connection that chunks and inspections share.
struct Reading {
  Reading(pg::Parameters parameters, const Notifier& finished)
      : worker(std::move(parameters), finished) {}

  /// Only the worker's tasks use it.
  BoundReader bounds;
  pg::QueryWorker worker;
};

}  // namespace walcat::source::backfill
