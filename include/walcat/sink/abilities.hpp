#pragma once

#include <string_view>

namespace walcat::sink {

/// What a kind of output can do, and so which options go with it.
struct Abilities {
  /// For messages: "a file".
  std::string_view name;
  /// It can store the resume point together with the records.
  bool exactly_once = false;
  bool rotates = false;
  bool has_topics = false;
  bool has_batches = false;
  /// It takes changes to tables, and no records.
  bool has_tables = false;
  bool runs_duckdb = false;
  bool is_lake = false;
};

}  // namespace walcat::sink
