#pragma once

#include <map>
#include <unordered_map>

#include "walcat/source/backfill/key.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::source::backfill {

/// What the stream has done to a table's rows since a chunk was asked for. The chunk was read at
/// some instant between then and now, and with the overlay its rows are as they are now. That holds
/// whichever of the changes it has seen, so their visibility need not be known.
class Overlay {
 public:
  /// False if the chunk has to be read again.
  [[nodiscard]] bool add(const change::Change& change);
  bool empty() const { return !has_changes_; }
  /// Whether it is time for `keep_only`, because the table has had many changes.
  bool has_too_many_keys() const;
  /// From now on it follows only the rows of these lines of COPY.
  void keep_only(std::string_view lines, const change::Table& table);
  /// Brings a row of the chunk up to date, with views into the overlay. False if it is to be left
  /// out: it is gone, or the stream has brought all of it, or it is read again by its key.
  bool apply(change::Row& row, const change::Table& table) const;

 private:
  struct Entry {
    bool is_left_out = false;
    /// By the column's index.
    std::map<std::size_t, value::Field> values;
    std::size_t bytes = 0;
  };

  /// Null if the key is of no interest.
  Entry* entry(const Key& key);
  void leave_out(Entry& entry);
  void patch(Entry& entry, const change::Change& update);

  std::unordered_map<Key, Entry> rows_;
  std::size_t bytes_ = 0;
  bool has_changes_ = false;
  bool takes_new_keys_ = true;
};

}  // namespace walcat::source::backfill
