#include "walcat/cli/output_settings.hpp"

#include <map>
#include <set>

#include <fmt/format.h>

#include "walcat/base/crc.hpp"
#include "walcat/cli/choices.hpp"

namespace walcat::cli {
namespace {

using NamedValues = std::set<std::pair<std::string, std::optional<std::string>>>;

NamedValues own_options(const OutputSettings& settings) {
  const change::FilterSettings& filter = settings.filter;
  NamedValues given;
  if (!settings.is_raw()) given.emplace("--format", settings.format);
  if (settings.transactions) given.emplace("--transactions", std::nullopt);
  if (settings.numbers_as_strings) given.emplace("--numbers-as-strings", std::nullopt);
  if (settings.schema_changes) given.emplace("--schema-changes", std::nullopt);
  if (settings.values != change::Values::built_in)
    given.emplace("--values", settings.values == change::Values::json ? "json" : "text");
  for (const std::string& name : settings.publications) given.emplace("--publication", name);
  for (const std::string& list : filter.tables.lists()) given.emplace("--table", list);
  for (const std::string& list : filter.excluded_tables.lists())
    given.emplace("--exclude-table", list);
  for (const std::string& list : filter.columns.lists()) given.emplace("--column", list);
  for (const std::string& list : filter.excluded_columns.lists())
    given.emplace("--exclude-column", list);
  for (const change::Mask& mask : filter.masks) {
    for (const std::string& list : mask.columns.lists())
      given.emplace("--mask", list + '=' + mask.how());
  }
  if (filter.mask_key)
    given.emplace("--mask-key-file", fmt::format("(key {:08x})", filter.mask_key->id()));
  if (filter.ops != change::Ops::all())
    given.emplace("--op", fmt::to_string(fmt::join(filter.ops.names(), ",")));
  return given;
}

}  // namespace

std::vector<std::string> describe_options(const OutputSettings& settings) {
  const NamedValues own = own_options(settings);
  // Options of one name keep their order, because the last of them counts.
  std::multimap<std::string, std::optional<std::string>> sorted{own.begin(), own.end()};
  for (const auto& [name, value] : settings.options) sorted.emplace(name, value);
  std::vector<std::string> described;
  for (const auto& [name, value] : sorted) {
    std::string& text = described.emplace_back();
    for (const char c : value ? name + "=" + *value : name) {
      const auto byte = static_cast<unsigned char>(c);
      text +=
          byte < 0x20 || byte > 0x7e || c == '%' ? fmt::format("%{:02X}", byte) : std::string{c};
    }
  }
  return described;
}

std::vector<std::string> changeable_options(const OutputSettings& settings) {
  std::vector<std::string> starts;
  if (const format::Format* const format = find_format(settings.format))
    starts.assign(format->cures.begin(), format->cures.end());
  // A backfill notices other masks, and says which tables are stale.
  if (settings.backfills) starts.emplace_back("--mask");
  return starts;
}

std::uint32_t crc_of_options(const OutputSettings& settings) {
  std::uint32_t crc = 0;
  for (const std::string& option : describe_options(settings)) crc = extend_crc(crc, option + '\n');
  return crc;
}

}  // namespace walcat::cli
