#pragma once

#include <string>

#include "walcat/target/database.hpp"
#include "walcat/target/reader.hpp"

namespace walcat::target {

/// The ways to one feed's target.
struct Driver {
  /// For messages. It has no secret.
  std::string name;
  DatabaseOpener open_database;
  ReaderOpener open_reader;
};

}  // namespace walcat::target
