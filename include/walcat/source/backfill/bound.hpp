#pragma once

#include "walcat/catalog/visibility.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::source::backfill {

/// What has been committed at some instant.
struct Bound {
  catalog::Visibility visibility;
  /// Once the stream is here, it has brought every transaction that any earlier query has seen.
  Lsn position;
};

/// Finds bounds that the stream is sure to reach soon.
class BoundReader {
 public:
  /// On a primary, the position lies after `passed`, and after all that earlier runs have seen.
  Bound read(pg::Connection& connection, Lsn passed);

 private:
  Bound last_bound_;
  bool on_standby_ = false;
};

}  // namespace walcat::source::backfill
