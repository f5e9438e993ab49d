#pragma once

#include <string>

#include "walcat/source/backfill/table_states.hpp"

// The backfill's states in the resume point. Each decoder accepts what any earlier release has
// stored, and throws nlohmann::json::exception if the text is damaged.
namespace walcat::source::backfill {

std::string encode(const OverallState& overall);
/// Throws `refused` if the states are from a later version.
OverallState decode_overall(const std::string& text);

std::string encode(const Name& name);
Name decode_name(const std::string& text);

/// Empty for a table whose copy is complete and has nothing pending. The rows' keys in it are
/// sealed, unless `mask_key` is null.
std::string encode_progress(const TableState& table, const change::MaskKey* mask_key = nullptr);
/// A copy starts over if its keys cannot be unsealed.
void decode_progress(const std::string& text, TableState& table, const change::MaskKey* mask_key);

std::string encode(const catalog::Fingerprint& fingerprint);
/// Call this after `decode_progress`, because a version 1 fingerprint adds to `table.copy`.
catalog::Fingerprint decode_fingerprint(const std::string& text, TableState& table);

}  // namespace walcat::source::backfill
