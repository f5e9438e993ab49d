#pragma once

#include <optional>
#include <string>

#include "walcat/base/resume_point.hpp"
#include "walcat/change/schema_cache.hpp"
#include "walcat/change/warnings.hpp"
#include "walcat/pg/catalog/background_reader.hpp"
#include "walcat/pg/client/connector.hpp"

namespace walcat::app {

/// What one engine's snapshot and streams know of the tables.
class SchemaSession {
 public:
  SchemaSession(bool strict, StateStore& states, const std::optional<ResumePoint>& stored)
      : warnings_(strict), states_(states), cluster_(stored ? stored->at.cluster : "") {}

  change::SchemaCache& cache() { return cache_; }
  change::Warnings& warnings() { return warnings_; }
  StateStore& states() { return states_; }

  /// The output begins anew, so what an earlier run has stored is void.
  void begin_snapshot(const pg::Connector& connector, const std::string& cluster);
  /// For each connection that streams.
  void connect(const pg::Connector& connector, const std::string& cluster);

 private:
  pg::BackgroundReader reader_;
  change::SchemaCache cache_{reader_};
  change::Warnings warnings_;
  StateStore& states_;
  /// That of the tables in the cache and in the states.
  std::string cluster_;
  bool has_restored_ = false;
};

}  // namespace walcat::app
