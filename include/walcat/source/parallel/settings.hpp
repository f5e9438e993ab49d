#pragma once

#include <cstdint>
#include <string>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/client/parameters.hpp"
#include "walcat/pg/client/session.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::source::parallel {

/// What the jobs decode, and how.
struct Settings {
  std::size_t jobs = 0;
  pg::Parameters parameters;
  /// What makes a job's session decode as the replication connection would.
  pg::session::Settings session;
  /// The limit of a job's temporary files, in bytes.
  std::uint64_t temp_file_limit = 0;

  std::string slot;
  /// Where the slot is. If it turns out to be elsewhere, someone else is reading it.
  Lsn confirmed;
  /// The slot may not pass the standbys that it fails over to.
  bool waits_for_standbys = false;
  /// Each has a value.
  plugin::Options options;
  bool requires_publications = false;

  Lsn begin;
  /// No range goes beyond this; 0/0 if there is no such limit.
  Lsn limit;
};

}  // namespace walcat::source::parallel
