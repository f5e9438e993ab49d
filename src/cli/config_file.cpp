#include "walcat/cli/config_file.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"
#include "walcat/cli/choices.hpp"
#include "walcat/cli/config_syntax.hpp"
#include "walcat/cli/suggestion.hpp"
#include "walcat/target/settings.hpp"

namespace walcat::cli {
namespace {

/// The options of one file, or of the command line.
struct Layer {
  std::vector<GivenOption> options;
  /// The flags that it sets to false.
  std::set<const Option*> turned_off;
};

const Option& option_of(const Options& declared, const ConfigLine& line) {
  const std::string& name = line.name;
  const auto option = std::ranges::find_if(
      declared, [&](const Option& one) { return std::ranges::count(one.names, name) != 0; });
  if (option == declared.end()) {
    throw Error{
        ErrorKind::refused, fmt::format("unknown option \"{}\"", name),
        name.size() == 1 ? "Use the option's long name." : hint_for_unknown(declared, name, "")};
  }
  if (name == "config" || name == "help" || name == "version")
    throw Error{ErrorKind::refused, fmt::format("\"{}\" works only on the command line", name)};
  if (option->takes_value() && line.values.empty())
    throw Error{ErrorKind::refused, fmt::format("option \"{}\" needs a value", name)};
  if (line.values.size() > 1 && option->use.again == Use::Again::replaces) {
    throw Error{ErrorKind::refused, fmt::format("option \"{}\" takes one value, not a list", name),
                option->placeholder == "COMMAND" ? "Write it as for a shell." : ""};
  }
  return *option;
}

bool is_turned_off(const ConfigLine& flag) {
  if (const auto is_on = flag.values.empty() ? true : parse_boolean(flag.values.front()))
    return !*is_on;
  throw Error{ErrorKind::refused, fmt::format("option \"{}\" takes only true or false", flag.name)};
}

Layer read_layer(const Options& declared, const std::string& path, std::optional<Error>& fault) {
  Layer layer;
  for (int number = 0; const std::string& text : read_config_lines(path)) {
    const std::string place = fmt::format("{}:{}", path, ++number);
    try {
      const auto line = parse_config_line(text);
      if (!line) continue;
      const Option* const option = &option_of(declared, *line);
      if (option->takes_value()) {
        for (const std::string& value : line->values)
          layer.options.push_back({option, value, place});
      } else if (is_turned_off(*line)) {
        layer.turned_off.insert(option);
      } else {
        layer.turned_off.erase(option);
        layer.options.push_back({.option = option, .place = place});
      }
    } catch (const Error& error) {
      if (!fault) fault = at_place(error, place);
    }
  }
  return layer;
}

/// Null unless the option chooses the output.
const sink::Abilities* output_named_by(const GivenOption& given) {
  if (given.is("exec")) return &sink::command::abilities;
  if (given.is("to") && given.word().starts_with("postgres")) return &target::postgresql_abilities;
  if (given.is("to") && given.word().starts_with("duckdb")) return &target::duckdb_abilities;
  if (given.is("to") && given.word().starts_with("ducklake")) return &target::lake_abilities;
  const bool is_copy_in_kafka = given.is("to") && given.word().starts_with("kafka:");
  if (given.is("kafka") || is_copy_in_kafka) return &sink::kafka::abilities;
  return given.is("file") || given.is("to") ? &sink::file_abilities : nullptr;
}

void add_layer(std::vector<GivenOption>& merged, Layer layer, std::size_t number) {
  std::set<const Option*> replaced = layer.turned_off;
  const sink::Abilities* output = nullptr;
  for (const GivenOption& given : layer.options) {
    if (given.option->use.again != Use::Again::adds) replaced.insert(given.option);
    if (const sink::Abilities* const named = output_named_by(given)) output = named;
  }
  const auto is_for_other_output = [&](const GivenOption& given) {
    const auto ability = given.option->use.needs_of_output;
    // These stay, and are refused, because another output would use up the changes of their slot.
    if (given.is("to") || given.is("exactly-once")) return false;
    return output_named_by(given) != nullptr || (ability != nullptr && !(output->*ability));
  };
  std::erase_if(merged, [&](const GivenOption& given) {
    return replaced.contains(given.option) || (output != nullptr && is_for_other_output(given));
  });
  for (GivenOption& given : layer.options) {
    given.layer = number;
    if (!layer.turned_off.contains(given.option)) merged.push_back(std::move(given));
  }
}

}  // namespace

Error at_place(const Error& error, std::string_view place) {
  if (place.empty()) return error;
  return {ErrorKind::refused, fmt::format("{}: {}", place, error.what()), error.hint()};
}

MergedOptions merge_config_files(const Options& declared, std::vector<GivenOption> command_line) {
  MergedOptions merged;
  std::size_t layers = 0;
  for (const GivenOption& given : command_line) {
    if (given.is("config"))
      add_layer(merged.options, read_layer(declared, given.value.value_or(""), merged.fault),
                layers++);
  }
  add_layer(merged.options, {std::move(command_line)}, layers);
  return merged;
}

}  // namespace walcat::cli
