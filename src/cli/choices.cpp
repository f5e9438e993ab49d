#include "walcat/cli/choices.hpp"

#include "walcat/cli/output_settings.hpp"
#include "walcat/format/debezium/format.hpp"
#include "walcat/format/json/format.hpp"
#include "walcat/format/pretty/format.hpp"
#include "walcat/format/wal2json/format.hpp"
#include "walcat/target/writer.hpp"

namespace walcat::cli {
namespace {

auto formats() {
  return std::array{&format::json::format(), &format::wal2json::format(),
                    &format::debezium::format(), &format::pretty::format()};
}

}  // namespace

std::vector<std::string_view> format_names() {
  std::vector<std::string_view> names{raw_format};
  for (const format::Format* format : formats()) names.push_back(format->name);
  return names;
}

const format::Format* find_format(std::string_view name) {
  for (const format::Format* format : formats()) {
    if (format->name == name) return format;
  }
  return name == target::tables_format().name ? &target::tables_format() : nullptr;
}

format::Abilities abilities_of_format(std::string_view name) {
  const format::Format* const format = find_format(name);
  return format != nullptr ? format->abilities : format::Abilities{};
}

}  // namespace walcat::cli
