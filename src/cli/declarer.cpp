#include "walcat/cli/declarer.hpp"

#include <algorithm>
#include <cstdlib>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/core.h>

#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"

namespace walcat::cli {

Declarer::Declarer(CLI::App& app) : app_(app) {
  app.set_help_flag();  // CLI11's own help flag would take -h, which is the host.
}

void Declarer::flag(Text group, Text names, Text help, std::function<void()> handler) {
  app_.add_flag_callback(names, std::move(handler), help)->group(group)->trigger_on_parse();
}

void Declarer::flag(Text group, Text names, Text help, bool& target) {
  flag(group, names, help, [&target] { target = true; });
}

void Declarer::value(Text group, Text names, Text placeholder, Text help,
                     std::function<void(Text)> handler) {
  const auto callback = [handler = std::move(handler)](const CLI::results_t& values) {
    handler(values.back());
    return true;
  };
  app_.add_option(names, CLI::callback_t{callback}, help)
      ->type_name(placeholder)
      ->group(group)
      ->trigger_on_parse();
}

Error invalid_value(Text value, std::string_view option, std::string hint) {
  return {ErrorKind::refused, fmt::format("invalid value \"{}\" for option {}", value, option),
          std::move(hint)};
}

// strtol() defines what pg_recvlogical takes: a sign, white space, and nothing at all for 0.
Duration interval(Text value, std::string_view option) {
  constexpr long longest = 2147483;
  char* end = nullptr;
  const long seconds = std::strtol(value.c_str(), &end, 10);
  if (!trim(end).empty()) throw invalid_value(value, option);
  if (seconds < 0 || seconds > longest) {
    throw Error{ErrorKind::refused, fmt::format("{} must be in range 0..{}", option, longest)};
  }
  return std::chrono::seconds{seconds};
}

Lsn position(Text value, std::string_view which) {
  if (const auto lsn = Lsn::parse(value)) return *lsn;
  throw Error{ErrorKind::refused, fmt::format("could not parse {} position \"{}\"", which, value)};
}

Duration duration(Text value, std::string_view option) {
  if (const auto parsed = parse_duration(value)) return *parsed;
  throw invalid_value(value, option,
                      "Give a number and one of us, ms, s, min, h and d, up to 3650d.");
}

std::uint64_t size(Text value, std::string_view option) {
  if (const auto parsed = parse_size(value)) return *parsed;
  throw invalid_value(value, option,
                      "Give a number and one of B, kB, MB, GB and TB, up to 1024TB.");
}

namespace {

std::size_t most_parts(std::string_view shape) { return split(shape, '.').size(); }

Error invalid_pattern(Text value, std::string_view option, std::string_view shape) {
  return invalid_value(value, option,
                       fmt::format("Give {}, where *, ? and [...] are wildcards and text in double "
                                   "quotes is literal. Close every bracket and quote.",
                                   shape));
}

}  // namespace

Pattern pattern(Text value, std::string_view option, std::string_view shape) {
  if (auto parsed = Pattern::parse(value, most_parts(shape))) return *std::move(parsed);
  throw invalid_pattern(value, option, shape);
}

void add_patterns(Text value, std::string_view option, std::string_view shape,
                  PatternSet& patterns) {
  const Patterns parsed = Pattern::parse_list(value, most_parts(shape));
  if (parsed.empty()) throw invalid_pattern(value, option, shape);
  for (const Pattern& pattern : parsed) patterns.add(pattern);
}

}  // namespace walcat::cli
