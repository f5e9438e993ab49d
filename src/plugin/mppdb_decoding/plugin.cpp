#include "walcat/plugin/mppdb_decoding/plugin.hpp"

#include <array>

namespace walcat::plugin::mppdb_decoding {
namespace {

// Between "BEGIN [xid]" and "COMMIT [xid] [(at time)] CSN n", a row is a JSON object, and a
// truncate begins with "table ".
Role role_of(std::string_view message) {
  if (message.starts_with("BEGIN")) return Role::begin;
  return message.starts_with("COMMIT") ? Role::end : Role::change;
}

constexpr auto line_prefixes =
    std::to_array<std::string_view>({"BEGIN", R"({"table_name":)", "table "});

/// openGauss's own plugin.
class MppdbDecoding final : public Plugin {
 public:
  Traits traits() const override { return {.line_prefixes = line_prefixes}; }

  Boundaries boundaries(const Options& /*options*/) const override {
    return {.role_of = role_of, .repeatable = true};
  }
};

}  // namespace

const Plugin& plugin() {
  static const MppdbDecoding instance;
  return instance;
}

}  // namespace walcat::plugin::mppdb_decoding
