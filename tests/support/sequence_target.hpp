#pragma once

#include <map>
#include <memory>
#include <string>

#include <nlohmann/json.hpp>

#include "support/warehouse.hpp"
#include "walcat/base/interface.hpp"

namespace walcat::test {

/// An empty destination that --to fills with the sequences' tables.
class SequenceTarget : public Interface {
 public:
  virtual std::string address() const = 0;
  /// Does what an error asks for if it names a type that walcat cannot create.
  virtual bool create_missing_type(const std::string& /*error*/) { return false; }
  /// By name, each with its "rows" and the "state" of walcat's record. In PostgreSQL, it has its
  /// "definition" too.
  virtual std::map<std::string, nlohmann::json> tables() = 0;
  /// The rows of the schema walcat, and the names of any side tables.
  virtual std::string own_rows() = 0;
};

std::unique_ptr<SequenceTarget> postgresql_target(const std::string& bin);
std::unique_ptr<SequenceTarget> warehouse_target(Warehouse::Kind kind);

}  // namespace walcat::test
