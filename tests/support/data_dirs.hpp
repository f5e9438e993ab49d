#pragma once

#include <string>

#include "support/process.hpp"

// Data folders for throw-away servers. Copying and removing a thousand files takes longer than most
// tests do, so the test processes pass used folders on and replace only the files that changed.
// What they share is in the temporary folder, and is left for tests/run.sh to remove.
namespace walcat::test {

/// Runs the initdb in `bin`.
void initdb(const std::string& bin, const std::string& data, const Words& extra = {});

/// Makes `data` equal to a folder that this initdb has just made. All such folders have the same
/// system identifier.
void take_data_dir(const std::string& bin, const std::string& data);
/// Moves the folder away for a later test, unless its server may still be running.
void return_data_dir(const std::string& bin, const std::string& data);

}  // namespace walcat::test
