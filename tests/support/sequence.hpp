#pragma once

#include <array>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "support/process.hpp"
#include "support/sequence_steps.hpp"

namespace walcat::test {

/// Random DDL and DML in a schema of its own. The seed and the server's version decide all of it.
struct Sequence {
  /// One statement, or several from BEGIN to its end. Only $t is left to be replaced.
  using Transaction = Words;

  Sequence(int number, int version);

  /// Also the name of its own publication, and the beginning of its other schemas' names.
  std::string schema() const { return fmt::format("s{}", seed); }

  int seed;
  Shape shape;
  /// Whether a table whose changes nothing identifies is left so until walcat has stopped at it.
  bool risks_a_stop = false;
  /// walcat runs after each. The first creates the tables, and the second may be empty.
  std::array<std::vector<Transaction>, 3> phases;
};

Setting setting_of(int seed, int version);

}  // namespace walcat::test
