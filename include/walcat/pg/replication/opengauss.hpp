#pragma once

#include <optional>
#include <string>

#include "walcat/base/error.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/plugin/options.hpp"

// What a stream from openGauss has to find out beside its replication connection, which may take no
// SQL.
namespace walcat::pg::opengauss {

struct Catalog {
  /// It has only the server's start, the plugin, and the confirmed position if the server shows it.
  SlotLookup slot;
  /// The setting logical_decode_options_default.
  plugin::Options default_options;
  std::optional<Error> failure;
};

/// Uses an ordinary connection.
Catalog read_catalog(Connector& connector, const std::string& slot);

/// Reads "NAME=VALUE, ...".
plugin::Options parse_default_options(std::string_view setting);

/// Throws `refused` if the server would send something else than whole transactions in order.
void require_streamable(std::string_view plugin_name, const plugin::Options& given,
                        const plugin::Options& defaults = {});

}  // namespace walcat::pg::opengauss
