#pragma once

#include <optional>
#include <string>

#include "walcat/base/error.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/plugin/options.hpp"

// openGauss's replication connections may take no SQL, so what a stream has to know of the server
// is read through an ordinary connection.
namespace walcat::pg::opengauss {

struct Catalog {
  /// Has only the server's start time, the plugin and, if the server shows it, the confirmed LSN.
  SlotLookup slot;
  /// The setting logical_decode_options_default.
  plugin::Options default_options;
  std::optional<Error> failure;
};

/// Any error other than `interrupted` is returned in `failure`, and not thrown.
Catalog read_catalog(Connector& connector, const std::string& slot);

/// Reads "NAME=VALUE, ...".
plugin::Options parse_default_options(std::string_view setting);

/// Throws `refused` if the server would send something else than whole transactions in order.
void require_streamable(std::string_view plugin_name, const plugin::Options& given,
                        const plugin::Options& defaults = {});

}  // namespace walcat::pg::opengauss
