#pragma once

#include <string>
#include <string_view>

#include "walcat/format/debezium/column_type.hpp"

// The types of pgvector. Where these return false, the form cannot hold the text, and they have
// appended nothing.
namespace walcat::format::debezium {

/// A vector or a halfvec: "[1,2.5]".
bool append_vector(std::string& out, const ColumnType& type, std::string_view text);
/// A sparsevec: "{1:2.5,7:1}/9".
bool append_sparse_vector(std::string& out, const ColumnType& type, std::string_view text);

}  // namespace walcat::format::debezium
