#pragma once

#include <map>
#include <string>

#include <nlohmann/json.hpp>

#include "support/cluster.hpp"

namespace walcat::test {

/// An empty database that --to=postgresql:// fills with the sequences' tables.
class SequenceTarget {
 public:
  explicit SequenceTarget(const std::string& bin);

  std::string url() const;
  /// Does what an error asks for if it names a type that walcat cannot create.
  bool create_missing_type(const std::string& error);
  /// By name, each with its "rows", its "definition" and the "state" of walcat's record.
  std::map<std::string, nlohmann::json> tables();
  /// The rows of the schema walcat, and the names of any side tables.
  std::string own_rows();

 private:
  Cluster db_;
};

}  // namespace walcat::test
