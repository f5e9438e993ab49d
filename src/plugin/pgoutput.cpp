#include "walcat/plugin/boundaries.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::plugin {
namespace {

Role role_in_pgoutput(std::string_view message) {
  switch (message.empty() ? '\0' : message.front()) {
    case 'B':  // Begin
    case 'b':  // Begin Prepare
      return Role::begin;
    case 'C':  // Commit
    case 'P':  // Prepare
    case 'K':  // Commit Prepared
    case 'r':  // Rollback Prepared
      return Role::end;
    case 'R':  // Relation
    case 'Y':  // Type
    case 'A':  // Stream Abort, which server 18 sends unasked for a transaction that it never sent
      return Role::metadata;
    case 'M':  // Message, whose flags say whether it belongs to a transaction
      return message.size() > 1 && message[1] == 0 ? Role::end : Role::change;
    default:
      return Role::change;
  }
}

}  // namespace

Boundaries pgoutput_boundaries(const PluginOptions& options) {
  if (option_flag(options, "streaming").value_or(false)) return {};
  return {.role_of = role_in_pgoutput, .repeatable = false};
}

}  // namespace walcat::plugin
