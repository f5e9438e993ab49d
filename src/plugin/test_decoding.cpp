#include "walcat/plugin/boundaries.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::plugin {
namespace {

Role role_in_test_decoding(std::string_view message) {
  if (message.starts_with("table ")) return Role::change;
  if (message.starts_with("BEGIN")) return Role::begin;
  const bool ends = message.starts_with("COMMIT") || message.starts_with("PREPARE TRANSACTION") ||
                    message.starts_with("ROLLBACK PREPARED") ||
                    message.starts_with("message: transactional: 0");
  return ends ? Role::end : Role::change;
}

}  // namespace

Boundaries test_decoding_boundaries(const PluginOptions& options) {
  if (option_flag(options, "stream-changes").value_or(false)) return {};
  return {.role_of = role_in_test_decoding, .repeatable = true};
}

}  // namespace walcat::plugin
