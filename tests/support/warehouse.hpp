#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <string>

#include "support/files.hpp"
#include "support/process.hpp"

namespace walcat::test {

/// A place for a DuckDB file or a DuckLake, as an analyst sees it.
class Warehouse {
 public:
  enum class Kind : std::uint8_t { file, lake };

  explicit Warehouse(Kind kind) : kind_(kind) {}

  bool is_lake() const { return kind_ == Kind::lake; }
  /// Of the file, or of the lake's catalog.
  std::string path() const { return folder_ / "store/tables.db"; }
  /// The value of --to.
  std::string address() const { return (is_lake() ? "ducklake:sqlite:" : "duckdb:") + path(); }
  bool exists() const;
  void remove() const;

  /// Returns the rows of a reader's statements, one in a line. They wait for a writer, and throw if
  /// they fail.
  std::string operator()(const std::string& statements) const { return run(statements, true); }
  /// The same for statements that write.
  std::string change(const std::string& statements) const { return run(statements, false); }
  /// A reader that has the tables open for as long as the process lives.
  std::unique_ptr<Process> hold() const;

 private:
  Words command(bool only_reads) const;
  std::string run(const std::string& statements, bool only_reads) const;

  Kind kind_;
  TempDir folder_;
};

std::ostream& operator<<(std::ostream& stream, Warehouse::Kind kind);

}  // namespace walcat::test
