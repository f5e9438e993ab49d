#pragma once

#include <memory>
#include <string>

#include "walcat/base/waiter.hpp"
#include "walcat/cli/command.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/sink/destination.hpp"
#include "walcat/target/driver.hpp"
#include "walcat/target/table_sink.hpp"

namespace walcat::app {

/// A database as the destination of a feed. The arguments must outlive it.
class TargetRun {
 public:
  TargetRun(const std::string& slot, const target::Settings& settings,
            const cli::OutputSettings& output, pg::Connector& connector, Waiter& waiter);

  /// Its `open` is null. It must not outlive this object.
  sink::Destination destination();
  /// Throws `disconnected` if a later call may succeed.
  std::unique_ptr<target::TableSink> open();

  /// For --dry-run: prints the SQL that a run would begin with, and throws if it would be refused.
  void print_plan();
  /// For --check, given what it has found on the source.
  void add_findings(pg::Findings& findings);

 private:
  target::Examination examine();

  const cli::OutputSettings& output_;
  pg::Connector& connector_;
  Waiter& waiter_;
  target::Driver driver_;
  bool has_opened_ = false;
};

}  // namespace walcat::app
