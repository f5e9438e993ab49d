#pragma once

#include <functional>
#include <string>
#include <vector>

#include "walcat/base/resume_point.hpp"
#include "walcat/change/context.hpp"
#include "walcat/change/table_history.hpp"

// How table histories are kept with the resume point.
namespace walcat::change {

/// Brings the states up to date with what has changed in the cache.
void store_histories(const Context& context,
                     const std::function<bool(const TableHistory&)>& is_worth_keeping);

std::string encode(const TableHistory& table);
/// The tables among the states. Throws `refused` if one is damaged.
std::vector<TableHistory> decode_histories(const SourceStates& states);
void remove_histories(StateStore& store);

}  // namespace walcat::change
