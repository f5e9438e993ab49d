#pragma once

#include "walcat/base/resume_point.hpp"
#include "walcat/catalog/tracker.hpp"
#include "walcat/change/mask.hpp"
#include "walcat/change/table.hpp"
#include "walcat/change/warnings.hpp"

namespace walcat::change {

/// What the annotator and the formatters share. The referenced objects outlive them.
struct Context {
  catalog::Tracker& tracker;
  Warnings& warnings;
  StateStore& states;
  /// It may be null if there are no masks.
  const Speller* spell = nullptr;

  catalog::Catalog& catalog() const { return tracker.catalog(); }

  /// Null if the type is unknown. The format must have asked for types.
  const catalog::DataType* type_of(const Column& column) const {
    return column.type_oid != 0 ? catalog().type(column.type_oid, column.type_modifier)
                                : catalog().type(column.type_in_sql);
  }
};

}  // namespace walcat::change
