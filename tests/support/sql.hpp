#pragma once

#include <string>
#include <vector>

#include "walcat/pg/client/connection.hpp"

namespace walcat::test {

/// An ordinary session. Every failure throws.
class Sql {
 public:
  explicit Sql(const std::string& conninfo);

  /// The first column of the last statement's rows.
  std::vector<std::string> column(const std::string& statements);
  /// Its first value; empty if there is none.
  std::string operator()(const std::string& statements);

 private:
  pg::Handle handle_;
};

}  // namespace walcat::test
