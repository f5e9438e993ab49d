#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/target/database.hpp"

namespace walcat::target {

/// Reads one kind of target in a snapshot, beside a running feed. It writes nothing. Its calls
/// block, and print values in the portable styles.
class Reader : public Interface {
 public:
  struct Column {
    std::string name;
    /// As the source would spell it.
    std::string type;
    /// As for `respell`.
    std::string base_type;
  };

  /// As in Batcher.
  virtual bool takes_bytes() const = 0;
  /// Nothing unless the target is PostgreSQL. Any other prints values as the source does, except in
  /// the columns that have a `base_type`.
  virtual std::optional<int> server_version() const = 0;

  /// Takes a new snapshot, and returns what the feed has stored in it.
  virtual Database::Contents begin() = 0;

  /// For each table, its columns; nothing if it does not exist.
  virtual std::vector<std::optional<std::vector<Column>>> describe(Database::Tables tables) = 0;
  /// Passes each row on as a line in the text format of COPY. An empty name stands for NULL. Throws
  /// a Refusal if the table cannot be read, and the snapshot can then still be used.
  virtual void read(const Name& table, const std::vector<std::string>& columns,
                    const std::function<void(std::string_view)>& take) = 0;

  /// Replaces each text by what the target prints after it has read the text as a value of the
  /// type.
  /// False if it cannot read one of them.
  virtual bool respell(const std::string& type, std::span<std::string* const> texts) = 0;
};

/// As DatabaseOpener.
using ReaderOpener = std::function<std::unique_ptr<Reader>(SourceConnection&, Waiter&)>;

}  // namespace walcat::target
