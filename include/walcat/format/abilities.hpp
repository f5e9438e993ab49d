#pragma once

namespace walcat::format {

/// What a format can do, and so which options go with it. The defaults are those of raw output.
struct Abilities {
  /// It is written from rows and columns, and does not pass a plugin's bytes on.
  bool has_rows = false;
  /// A change comes out the same each time that it is read.
  bool is_repeatable = true;
  bool backfills = false;
  bool shows_schema_changes = false;
  /// The user can choose how it writes values and transactions.
  bool is_adjustable = false;
  /// It has a rule of its own for tombstones.
  bool has_tombstones = false;
};

}  // namespace walcat::format
