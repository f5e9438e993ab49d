#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "walcat/base/interface.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/sink/sink.hpp"
#include "walcat/target/alteration.hpp"
#include "walcat/target/batch.hpp"
#include "walcat/target/effect.hpp"
#include "walcat/target/record.hpp"
#include "walcat/target/source_connection.hpp"

namespace walcat::target {

/// The part of a batch that a statement was made for.
struct Place {
  /// Null for a statement that belongs to no step.
  const Step* step = nullptr;
  /// Null unless the statement has only this edit.
  const Edit* edit = nullptr;
};

/// A statement has failed, and the connection is still good. The message is the server's.
struct Refusal : std::runtime_error {
  enum class Kind : std::uint8_t {
    passing,    ///< The same batch may succeed, as after a deadlock.
    duplicate,  ///< A row breaks a unique index.
    homeless,   ///< No partition takes a row.
    row,        ///< A row breaks another rule, or a value does not fit.
    right,      ///< The role lacks a privilege.
    other,
  };

  Refusal(Kind its_kind, const std::string& message, Place its_place)
      : std::runtime_error(message), kind(its_kind), place(its_place) {}

  Kind kind;
  Place place;
  /// The table that the server names, if any.
  Name table;
};

/// Something that the target could not give a table, and that its rows do not need.
struct Omission {
  enum class Kind : std::uint8_t {
    expression,
    not_null,
    identity,
    primary_key,
    parent,
    owed,
    other
  };

  Kind kind = Kind::other;
  Name table;
  /// For the first three kinds.
  ColumnNumber column = 0;
  /// For `owed`.
  std::string ddl;
};

/// What may be done if a partition's columns differ from those of its root.
enum class Fitting : std::uint8_t {
  none,          ///< Its relatives have yet to follow some DDL.
  to_root,       ///< The root has other partitions that are up to date, so its types are right.
  to_partition,  ///< The root gets the partition's types.
};

/// What a feed would find at its start.
struct Examination {
  pg::Findings findings;
  /// The SQL that it would begin with.
  std::string script;
  /// The feed has run before.
  bool has_position = false;
};

/// One kind of target. One thread uses it, and its calls may block. A call may only queue its
/// statements, so any later call up to `end_batch` can throw their Refusal. After any other
/// exception the object is of no further use.
class Database : public Interface {
 public:
  using Tables = std::span<const Definition* const>;

  struct Contents {
    std::optional<sink::Stored> stored;
    TableRecords records;
    /// A transaction should end once it has changed this many tables.
    std::size_t most_tables = SIZE_MAX;
    /// Commits are costly. Unless a sync asks for one, a transaction goes on until it has this many
    /// bytes. With 0, each batch is committed as soon as it can be.
    std::size_t bytes_per_commit = 0;
  };

  /// As in Batcher.
  virtual bool takes_bytes() const = 0;
  /// Keeps other walcats from writing this feed, and reads what earlier runs have stored. It
  /// changes nothing. Throws `slot_busy` if another walcat has the feed.
  virtual Contents claim() = 0;
  /// For a feed of these tables. It needs no claim, and changes nothing.
  virtual Examination examine(Tables tables) = 0;

  // One transaction holds one batch, or several if the source's transaction is large.
  virtual void begin_batch() = 0;
  /// The statements that follow are for this place.
  virtual void move_to(Place place) = 0;
  /// False if an update or a delete has not found its row. `is_last` says that a commit follows.
  virtual bool end_batch(bool is_last) = 0;
  virtual void undo_batch() = 0;
  /// The places at which an update or a delete has not found its row, since the last call.
  virtual std::vector<Place> take_misses() = 0;
  /// Null removes the record.
  virtual void save(const Name& name, const TableRecord* record) = 0;
  /// Returns when the transaction is durable.
  virtual void commit(const ResumePoint& point, const SourceStates& changes) = 0;

  /// Reads in one go what the calls below will need: for tables that are in use, and for those
  /// whose copy begins or whose definition changes.
  virtual void look_ahead(std::span<const Name> used, Tables copied) = 0;
  virtual bool exists(const Name& name) = 0;
  /// Whether the table exists, and has each column that the rows have values for.
  virtual bool has_columns(const Definition& table) = 0;
  /// Whether the table has the column, with a type that compares values as the source does.
  virtual bool has_type(const Name& name, const Column& column) = 0;
  /// A number that tells the table from a later one of its name; 0 if there is no such table.
  virtual std::uint64_t identity_of(const Name& name) = 0;
  virtual std::int64_t count_rows(const Name& name) = 0;
  /// Whether the table has rows outside of these partitions.
  virtual bool has_rows_outside(const Name& name, std::span<const Name> partitions) = 0;
  /// Takes on a table that exists, and returns whether it has rows. Throws `refused` if walcat may
  /// not write to it.
  virtual bool adopt(const Definition& table) = 0;

  /// Creates the table without its properties.
  virtual void create(const Definition& table) = 0;
  /// Whether the database can take the name, which no table has.
  virtual bool can_rename(const Name& /*from*/, const Name& /*to*/) { return true; }
  virtual void rename(const Name& from, const Name& to) = 0;
  /// With `replaces_rows`, the rows need not stay right. Takes from `altered` any further
  /// properties that the table lacks afterwards. Without `replaces_rows`, it may instead give a
  /// reason why the table is stale. With it, a partition may end up detached.
  virtual void alter(Alteration& alteration, bool replaces_rows) = 0;

  virtual void write(const Definition& table, const Effect& effect, bool to_side) = 0;
  /// `condition` is standard SQL.
  virtual void delete_where(const Name& name, const std::string& condition) = 0;

  // A side table is known by its definition's OID.
  virtual void create_side(const Definition& table) = 0;
  /// Gives the table the rows of its side table. With `has_new_types`, the source may have altered
  /// the types of the table's columns since the last copy.
  virtual void take_side(const Definition& table, bool has_new_types) = 0;
  virtual void drop_side(const Definition& table) = 0;

  // The rest is for a target that has properties, partitions, sequences, and dates on its rows.

  /// A number above 0 that stands between the rows written so far and all later ones.
  virtual std::uint64_t moment() { return 1; }
  /// True if in doubt, unless a write changes the result of `identity_of`.
  virtual bool has_rows_since(const Name& /*name*/, std::uint64_t /*moment*/) { return false; }

  // What these three cannot do is an omission, and no Refusal.
  /// Gives the table the properties that `after` has and `before` lacks.
  virtual void complete(const Definition& /*before*/, const Definition& /*after*/) {}
  /// Gives a partition the ancestors that it has in the source.
  virtual void attach(const Definition& /*table*/, Fitting /*fitting*/) {}
  /// Runs DDL from Alteration::owed.
  virtual void restore(const Name& /*name*/, const std::string& /*ddl*/) {}
  /// Those since the last call.
  virtual std::vector<Omission> take_omissions() { return {}; }

  /// Adds what the source has gained and a row may need, such as an enum's value.
  virtual void refresh(const Definition& /*table*/) {}
  /// Gives a partitioned table a place for the rows that none of its partitions takes.
  virtual void add_default_partitions(const Name& /*name*/) {}
  /// False if the table is no partition.
  virtual bool detach(const Name& /*name*/) { return false; }
  /// The name itself if the table has no parent.
  virtual Name root_of(const Name& name) { return name; }
  /// The other tables under a partition's root.
  virtual std::vector<Name> relatives_of(const Name& /*name*/) { return {}; }

  /// Call it between transactions. `is_last` is for the end of a drain.
  virtual void follow_sequences(const TableRecords& /*records*/, bool /*is_last*/) {}
};

/// Connects. Throws `disconnected` if a later try may succeed. The arguments outlive the result.
using DatabaseOpener = std::function<std::unique_ptr<Database>(SourceConnection&, Waiter&)>;

}  // namespace walcat::target
