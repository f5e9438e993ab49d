#include "walcat/plugin/boundaries.hpp"

namespace walcat::plugin {

Boundaries boundaries_for(std::string_view plugin, const PluginOptions& options) {
  if (plugin == "test_decoding") return test_decoding_boundaries(options);
  if (plugin == "wal2json") return wal2json_boundaries(options);
  if (plugin == "pgoutput") return pgoutput_boundaries(options);
  return {};
}

}  // namespace walcat::plugin
