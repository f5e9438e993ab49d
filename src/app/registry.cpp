#include "walcat/app/registry.hpp"

#include "walcat/plugin/mppdb_decoding/plugin.hpp"
#include "walcat/plugin/pgoutput/plugin.hpp"
#include "walcat/plugin/test_decoding/plugin.hpp"
#include "walcat/plugin/wal2json/plugin.hpp"

namespace walcat::app {

const plugin::Plugin& find_plugin(std::string_view name) {
  if (name == "mppdb_decoding") return plugin::mppdb_decoding::plugin();
  if (name == "pgoutput") return plugin::pgoutput::plugin();
  if (name == "test_decoding") return plugin::test_decoding::plugin();
  if (name == "wal2json") return plugin::wal2json::plugin();
  static const plugin::Plugin unknown;
  return unknown;
}

}  // namespace walcat::app
