#include "walcat/cli/option_values.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"
#include "walcat/pg/replication/slot_settings.hpp"

namespace walcat::cli {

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
  if (value.size() > Pattern::longest) {
    return invalid_value(value.substr(0, value.find_first_of(",\n")).substr(0, 63) + "...", option,
                         fmt::format("Give each item as {}, in at most {} bytes. Close every "
                                     "bracket and quote.",
                                     shape, Pattern::longest));
  }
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
  if (!patterns.add_list(value, most_parts(shape))) throw invalid_pattern(value, option, shape);
}

plugin::Option plugin_option(Text value) {
  const auto equals = value.find('=');
  if (equals == std::string::npos) return {.name = value};
  return {.name = value.substr(0, equals), .value = value.substr(equals + 1)};
}

std::string format(Text value) {
  std::string name = lower_case(trim(value));
  const auto choices = split(format_choices, '|');
  if (std::ranges::count(choices, name) != 0) return name;
  throw invalid_value(
      value, "--format",
      fmt::format("Give {} or {}.", fmt::join(choices.begin(), choices.end() - 1, ", "),
                  choices.back()));
}

change::Values values(Text value) {
  const std::string name = lower_case(trim(value));
  if (name != "json" && name != "text")
    throw invalid_value(value, "--values", "Give json or text.");
  return name == "json" ? change::Values::json : change::Values::text;
}

std::string publication(Text value) {
  const std::string_view name = trim(value);
  if (name.empty() || name.size() > pg::longest_name) {
    throw invalid_value(value, "--publication", "Give a name of 1 to 63 bytes.");
  }
  return std::string{name};
}

report::LogFormat log_format(Text value) {
  const std::string name = lower_case(trim(value));
  if (name != "text" && name != "json")
    throw invalid_value(value, "--log-format", "Give text or json.");
  return name == "json" ? report::LogFormat::json : report::LogFormat::text;
}

std::string listen_address(Text value) {
  const std::string text = lower_case(trim(value));
  const auto colon = text.rfind(':');
  const std::string host = colon == std::string::npos ? "" : text.substr(0, colon);
  const auto port = parse_number<std::uint16_t>(text.substr(colon + 1)).value_or(0);
  // The web server would take other characters for a list of ports, or for their options.
  const bool valid =
      host.starts_with('[')
          ? host.ends_with(']') &&
                host.find_first_not_of("0123456789abcdef:.", 1) == host.size() - 1
          : host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") == std::string::npos;
  if (port == 0 || !valid) {
    throw invalid_value(
        value, "--metrics-listen",
        "Give PORT or HOST:PORT, with a port from 1 to 65535 and an IPv6 address in brackets.");
  }
  return fmt::format("{}:{}", host.empty() ? "127.0.0.1" : host, port);
}

Duration inactivity(Text value) {
  const Duration time = duration(value, "--inactive-for");
  // A unit is required, or a user who means seven days by "7" would lose a slot after seven
  // seconds.
  if (time != Duration::zero() && std::isalpha(static_cast<unsigned char>(trim(value).back())) == 0)
    throw invalid_value(value, "--inactive-for", "Add a unit: s, min, h or d.");
  return time;
}

std::size_t jobs(Text value) {
  constexpr std::size_t most = 64;
  if (const auto count = parse_number<std::size_t>(trim(value)); count && *count <= most)
    return *count;
  throw invalid_value(value, "--jobs", "Give a number up to 64, or 0 for the walsender alone.");
}

void add_ops(Text value, change::Ops& ops) {
  const auto names = split(value, ',');
  const auto unknown = [](std::string_view name) { return !change::parse_op(name); };
  if (names.empty() || std::ranges::any_of(names, unknown)) {
    throw invalid_value(
        value, "--op",
        "Give some of insert, update, delete, truncate and message, with commas between.");
  }
  for (const std::string_view name : names) ops.add(change::parse_op(name).value_or(change::Op{}));
}

std::string shell_command(Text value, std::string_view option) {
  // An empty command succeeds, so --exec="$UNSET" would confirm every change.
  if (trim(value).empty()) throw invalid_value(value, option, "Give a command for the shell.");
  return value;
}

sink::command::BatchSize batch_size(Text value) {
  constexpr std::size_t most = std::size_t{1} << 30U;
  const std::string_view text = trim(value);
  const auto lines = parse_number<std::size_t>(text);
  const bool has_unit = !text.empty() && lower_case(text).back() == 'b';
  const std::uint64_t amount = lines.value_or(has_unit ? parse_size(text).value_or(0) : 0);
  if (amount == 0 || amount > most) {
    throw invalid_value(value, "--batch-size",
                        "Give a number of lines, such as 1000, or a size up to 1GB, such as 4MB.");
  }
  if (lines) return {.lines = amount};
  return {.lines = most, .bytes = amount};
}

void add_excluded_slots(Text value, Patterns& patterns) {
  const auto fits_no_name = [](const std::string& fragment) {
    return fragment.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos;
  };
  const auto items = split(value, ',');
  const std::size_t before = patterns.size();
  for (const std::string_view item : items) {
    const auto parsed = Pattern::parse(item, 1);
    if (parsed && std::ranges::none_of(parsed->parts().front().fragments(), fits_no_name))
      patterns.push_back(*parsed);
  }
  // A pattern that protects nothing would let the slot be dropped.
  if (items.empty() || patterns.size() < before + items.size()) {
    throw invalid_value(value, "--exclude-slot",
                        "Names have only letters, digits and underscores, and the wildcards are *, "
                        "? and [...]. Put commas between several.");
  }
}

}  // namespace walcat::cli
