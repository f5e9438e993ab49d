#include "walcat/cli/config_file.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"
#include "walcat/cli/config_syntax.hpp"

namespace walcat::cli {
namespace {

Error at_place(const Error& error, std::string_view place) {
  return {ErrorKind::refused, fmt::format("{}: {}", place, error.what()), error.hint()};
}

const std::string& long_name(const GivenOption& given) {
  return given.option->get_lnames().front();
}

/// Replacing an exclusion would show a column, or drop a slot, that the file protects. Options for
/// the plugin and for Kafka have names of their own, and the last value of each counts.
bool adds_up(const GivenOption& given) {
  return long_name(given).starts_with("exclude-") || long_name(given).ends_with("option");
}

/// Empty unless the option names the output, or is for only one kind of output.
std::string_view output_of(const GivenOption& given) {
  if (given.option->get_group() == group::exec) return "exec";
  if (given.option->get_group() == group::kafka) return "kafka";
  return long_name(given) == "file" ? "file" : "";
}

/// The rest of a feed's file would have a watch take its slot, or write into its output.
bool serves_a_watch(const GivenOption& given) {
  constexpr auto names = std::to_array<std::string_view>(
      {"publication", "table", "exclude-table", "column", "exclude-column", "op"});
  return given.option->get_group() == group::connecting ||
         std::ranges::count(names, long_name(given)) != 0;
}

const CLI::Option& option_of(const CLI::App& app, const ConfigLine& line) {
  const std::string& name = line.name;
  const CLI::Option* const option = app.get_option_no_throw("--" + name);
  if (option == nullptr) {
    throw Error{ErrorKind::refused, fmt::format("unknown option \"{}\"", name),
                name.size() == 1 ? "Use the option's long name." : hint_for_unknown(app, name, "")};
  }
  if (name == "config" || name == "help" || name == "version")
    throw Error{ErrorKind::refused, fmt::format("\"{}\" works only on the command line", name)};
  if (option->get_expected_min() > 0 && line.values.empty())
    throw Error{ErrorKind::refused, fmt::format("option \"{}\" needs a value", name)};
  if (line.values.size() > 1 &&
      option->get_multi_option_policy() != CLI::MultiOptionPolicy::TakeAll) {
    throw Error{ErrorKind::refused, fmt::format("option \"{}\" takes one value, not a list", name),
                contains(name, "command") || name == "exec" ? "Write it as for a shell." : ""};
  }
  return *option;
}

bool is_turned_off(const ConfigLine& flag) {
  if (const auto is_on = flag.values.empty() ? true : parse_boolean(flag.values.front()))
    return !*is_on;
  throw Error{ErrorKind::refused, fmt::format("option \"{}\" takes only true or false", flag.name)};
}

}  // namespace

void ConfigFiles::remove_replaced_by(const auto& later_options) {
  for (std::set<const CLI::Option*> seen; const GivenOption& later : later_options) {
    if (!seen.insert(later.option).second) continue;
    const std::string_view output = output_of(later);
    std::erase_if(entries_, [&](const Entry& entry) {
      const std::string_view its_output = output_of(entry.given);
      if (long_name(later) == output && !its_output.empty() && its_output != output) return true;
      return entry.given.option == later.option && !adds_up(later);
    });
  }
}

ConfigFiles::ConfigFiles(const CLI::App& app, std::span<const GivenOption> command_line) {
  for (const GivenOption& given : command_line) {
    if (long_name(given) != "config") continue;
    const std::vector<Entry> more = read(app, given.value.value_or(""));
    remove_replaced_by(more | std::views::transform(&Entry::given));
    entries_.insert(entries_.end(), more.begin(), more.end());
  }
  remove_replaced_by(command_line);
  if (std::ranges::count(command_line, "watch", long_name) != 0)
    std::erase_if(entries_, [](const Entry& entry) { return !serves_a_watch(entry.given); });
}

std::optional<std::string> ConfigFiles::find(std::string_view name) const {
  std::optional<std::string> last;
  for (const Entry& entry : entries_) {
    if (long_name(entry.given) == name && !entry.is_off)
      last = lower_case(trim(entry.given.value.value_or("")));
  }
  return last;
}

void ConfigFiles::apply(CLI::App& app) const {
  if (fault_) throw Error{*fault_};
  for (const Entry& entry : entries_) {
    try {
      if (!entry.is_off) apply_options(app, {&entry.given, 1});
    } catch (const Error& error) {
      throw at_place(error, entry.place);
    }
  }
}

std::vector<ConfigFiles::Entry> ConfigFiles::read(const CLI::App& app, const std::string& path) {
  std::vector<Entry> entries;
  for (int number = 0; const std::string& text : read_config_lines(path)) {
    const std::string place = fmt::format("{}:{}", path, ++number);
    try {
      const auto line = parse_config_line(text);
      if (!line) continue;
      const CLI::Option* const option = &option_of(app, *line);
      if (option->get_expected_min() > 0) {
        for (const std::string& value : line->values) entries.push_back({{option, value}, place});
        continue;
      }
      // From the back, so that a flag that is repeated many times costs no more than its lines.
      const auto earlier = std::ranges::find(entries.rbegin(), entries.rend(), option,
                                             [](const Entry& entry) { return entry.given.option; });
      if (earlier != entries.rend()) entries.erase(std::next(earlier).base());
      entries.push_back({{option}, place, is_turned_off(*line)});
    } catch (const Error& error) {
      if (!fault_) fault_ = at_place(error, place);
    }
  }
  return entries;
}

}  // namespace walcat::cli
