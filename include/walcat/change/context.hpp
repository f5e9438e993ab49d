#pragma once

#include "walcat/base/resume_point.hpp"
#include "walcat/change/schema_cache.hpp"
#include "walcat/change/warnings.hpp"

namespace walcat::change {

/// What annotating and formatting draw on. All of it outlives them.
struct Context {
  SchemaCache& schema;
  Warnings& warnings;
  StateStore& states;
};

}  // namespace walcat::change
