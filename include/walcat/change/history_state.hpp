#pragma once

#include <string>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/base/resume_point.hpp"
#include "walcat/change/table_history.hpp"

// How table histories are kept with the resume point.
namespace walcat::change {

/// The name of a table's state.
std::string state_name(Oid table);
std::string encode(const TableHistory& table, const Encoding& encoding);
/// The tables among the states. Throws `refused` if one is damaged.
std::vector<TableHistory> decode_histories(const SourceStates& states, const Encoding& encoding);
/// Removes them.
void remove_histories(StateStore& store);

}  // namespace walcat::change
