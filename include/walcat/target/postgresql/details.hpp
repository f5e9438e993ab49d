#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "walcat/target/database.hpp"
#include "walcat/target/postgresql/session.hpp"

// What it takes to create a table as the source has it today. No row's value depends on any of it.
namespace walcat::target::postgresql {

/// Something that has to exist before a table can be created.
struct Prerequisite {
  enum class Kind : std::uint8_t { schema, collation, type };

  struct Field {
    std::string name;
    std::string type;
  };

  Kind kind = Kind::schema;
  /// A schema has only the first part.
  Name name;
  /// Empty if walcat cannot create it.
  Statements creation;
  /// The extension that it is a part of, if any.
  std::string extension;
  /// The type of a domain's values, or of a range's bounds.
  std::string base;
  std::vector<std::string> labels;
  std::vector<Field> fields;
  /// For a domain: drops the rules that walcat has made, and that the source no longer has.
  Statements relaxation;
};

Prerequisite schema_prerequisite(const std::string& schema);

struct Details {
  struct Column {
    /// A COLLATE clause, or empty.
    std::string collation;
    /// The default or the generation expression.
    std::string expression;
    bool is_virtual = false;
    /// Creates the sequences that the default uses.
    std::string sequences;
    /// The sequence that belongs to the column, and that sequence's options.
    std::string sequence;
    std::string sequence_options;
  };

  /// The table, or a table that it is a partition of.
  struct Level {
    std::string name;
    /// Empty for the root.
    std::string parent;
    std::string bounds;
    /// Empty for a table that is not partitioned.
    std::string partition_key;
    /// DDL for the identity columns of a root.
    std::string identities;
  };

  std::map<ColumnNumber, Column> columns;
  /// From the root down to the table; empty unless the table is a partition.
  std::vector<Level> ancestry;
  /// The indexes, constraints and triggers that walcat does not create.
  std::vector<std::string> left_out;

  /// An empty one if the source has dropped the column.
  const Column& column(ColumnNumber number) const;
};

struct Blueprints {
  std::map<Oid, Details> tables;
  /// Each comes after those that it needs.
  std::vector<Prerequisite> prerequisites;
};

Blueprints read_blueprints(SourceConnection& source, Database::Tables tables);

/// The table's partitions at all levels, each after its parent.
std::vector<Details::Level> read_partition_tree(SourceConnection& source, Oid table);

}  // namespace walcat::target::postgresql
