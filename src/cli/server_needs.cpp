#include "walcat/cli/server_needs.hpp"

#include <algorithm>
#include <initializer_list>

namespace walcat::cli {

std::string option_needing_postgresql(const Arguments& given) {
  struct Need {
    bool is_given;
    std::string option;
  };
  const StreamSettings& stream = given.stream;
  const OutputSettings& output = given.output;
  // An option comes before those that it implies or needs.
  const std::initializer_list<Need> needs{
      {given.list, "--list-slots"},
      {given.prune, "--prune-slots"},
      {given.check, "--check"},
      {given.dropping.force, "--force"},
      {!given.reloads.empty(), "--reload"},
      {given.watch, "--watch"},
      {stream.snapshot, "--snapshot"},
      {stream.backfill.is_on, "--backfill"},
      {given.new_slot.temporary, "--temporary"},
      {stream.jobs > 0, "--jobs"},
      {stream.exactly_once, "--exactly-once"},
      {!output.publications.empty(), "--publication"},
      {!output.is_raw(), "--format=" + output.format},
      {!output.is_plain(), "--table, --exclude-table or --op"},
  };
  const auto* const need = std::ranges::find(needs, true, &Need::is_given);
  return need != needs.end() ? need->option : "";
}

}  // namespace walcat::cli
