#pragma once

#include "walcat/base/settings.hpp"

namespace walcat::plugin {

/// The format-version that the options choose, valid or not.
long wal2json_format(const PluginOptions& options);
bool wal2json_has_one_line_a_transaction(const PluginOptions& options);

}  // namespace walcat::plugin
