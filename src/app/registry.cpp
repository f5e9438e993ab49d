#include "walcat/app/registry.hpp"

#include "walcat/plugin/mppdb_decoding/plugin.hpp"
#include "walcat/plugin/pgoutput/plugin.hpp"
#include "walcat/plugin/test_decoding/plugin.hpp"
#include "walcat/plugin/wal2json/plugin.hpp"
#include "walcat/target/duckdb/database.hpp"
#include "walcat/target/postgresql/database.hpp"

namespace walcat::app {

const plugin::Plugin& find_plugin(std::string_view name) {
  if (name == "mppdb_decoding") return plugin::mppdb_decoding::plugin();
  if (name == "pgoutput") return plugin::pgoutput::plugin();
  if (name == "test_decoding") return plugin::test_decoding::plugin();
  if (name == "wal2json") return plugin::wal2json::plugin();
  static const plugin::Plugin unknown;
  return unknown;
}

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a returned std::function
target::Driver find_driver(const target::Settings& settings, const std::string& slot) {
  if (settings.kind == target::Kind::postgresql) return target::postgresql::driver(settings, slot);
  return target::duckdb::driver(settings, slot);
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

}  // namespace walcat::app
