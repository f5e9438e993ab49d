#pragma once

#include <map>
#include <unordered_map>

#include "walcat/source/backfill/key.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::source::backfill {

/// What the stream has done to a table's rows since a chunk was requested. The chunk was read at
/// some instant between then and now, and the overlay brings its rows up to date. Applying a change
/// that the read has already seen does no harm, so the read's snapshot need not be known.
class Overlay {
 public:
  /// False if the chunk has to be read again.
  [[nodiscard]] bool add(const change::Change& change);
  bool empty() const { return !has_changes_; }
  /// Whether the table has had so many changes that `keep_only` should be called.
  bool has_too_many_keys() const;
  /// From now on, tracks only the rows in `lines`, which are in the text format of COPY.
  void keep_only(std::string_view lines, const change::Table& table);
  /// Updates a row of the chunk, with views into the overlay. Returns false to leave the row out:
  /// it was deleted, or the stream has brought all of it, or it will be read again by its key.
  bool apply(change::Row& row, const change::Table& table) const;

 private:
  struct Entry {
    bool is_left_out = false;
    /// The new values, by column index.
    std::map<std::size_t, value::Field> values;
    std::size_t bytes = 0;
  };

  /// Null if `keep_only` has ruled the key out.
  Entry* entry(const Key& key);
  void leave_out(Entry& entry);
  void patch(Entry& entry, const change::Change& update);

  std::unordered_map<Key, Entry> rows_;
  std::size_t bytes_ = 0;
  bool has_changes_ = false;
  bool takes_new_keys_ = true;
};

}  // namespace walcat::source::backfill
