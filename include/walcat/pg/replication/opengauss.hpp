#pragma once

#include <string>

#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/plugin/options.hpp"

// What a stream from openGauss has to find out beside its replication connection, which may take no
// SQL.
namespace walcat::pg::opengauss {

struct Catalog {
  /// Only the plugin is set, and the confirmed position if the server shows it.
  SlotLookup slot;
  /// The setting logical_decode_options_default.
  plugin::Options default_options;
  /// Why the catalog could not be read; empty if it could.
  std::string failure;
};

/// Uses an ordinary connection.
Catalog read_catalog(Connector& connector, const std::string& slot);

/// Reads "NAME=VALUE, ...".
plugin::Options parse_default_options(std::string_view setting);

/// Throws `refused` if the server would send something else than whole transactions in order.
void require_streamable(std::string_view plugin_name, const plugin::Options& given,
                        const plugin::Options& defaults = {});

}  // namespace walcat::pg::opengauss
