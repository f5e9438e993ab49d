#include "walcat/cli/option_values.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/base/text_file.hpp"
#include "walcat/base/units.hpp"
#include "walcat/pg/replication/slot_settings.hpp"

namespace walcat::cli {

Error OptionValue::invalid(std::string hint) const {
  return {ErrorKind::refused, fmt::format("invalid value \"{}\" for option {}", text, option),
          std::move(hint)};
}

std::string either(std::span<const std::string_view> words) {
  return fmt::format("{}{}{}", fmt::join(words.first(words.size() - 1), ", "),
                     words.size() > 1 ? " or " : "", words.back());
}

// strtol() defines what pg_recvlogical takes: a sign, white space, and nothing at all for 0.
Duration interval(Given value) {
  constexpr long longest = 2147483;
  char* end = nullptr;
  const long seconds = std::strtol(value.text.c_str(), &end, 10);
  if (!trim(end).empty()) throw value.invalid();
  if (seconds < 0 || seconds > longest) {
    throw Error{ErrorKind::refused,
                fmt::format("{} must be in range 0..{}", value.option, longest)};
  }
  return std::chrono::seconds{seconds};
}

Lsn position(Given value, std::string_view which) {
  if (const auto lsn = Lsn::parse(value.text)) return *lsn;
  throw Error{ErrorKind::refused,
              fmt::format("could not parse {} position \"{}\"", which, value.text)};
}

Duration duration(Given value) {
  if (const auto parsed = parse_duration(value.text)) return *parsed;
  throw value.invalid("Give a number and one of us, ms, s, min, h and d, up to 3650d.");
}

std::uint64_t size(Given value) {
  if (const auto parsed = parse_size(value.text)) return *parsed;
  throw value.invalid("Give a number and one of B, kB, MB, GB and TB, up to 1024TB.");
}

namespace {

bool ends_with_unit(std::string_view text) {
  return !text.empty() && std::isalpha(static_cast<unsigned char>(text.back())) != 0;
}

std::size_t most_parts(std::string_view shape) { return split(shape, '.').size(); }

Error invalid_pattern(Given value, std::string_view shape) {
  if (value.text.size() > Pattern::longest) {
    const OptionValue start{
        value.option, value.text.substr(0, value.text.find_first_of(",\n")).substr(0, 63) + "..."};
    return start.invalid(
        fmt::format("Give each item as {}, in at most {} bytes. Close every "
                    "bracket and quote.",
                    shape, Pattern::longest));
  }
  return value.invalid(
      fmt::format("Give {}, where *, ? and [...] are wildcards and text in double "
                  "quotes is literal. Close every bracket and quote.",
                  shape));
}

}  // namespace

Pattern pattern(Given value, std::string_view shape) {
  if (auto parsed = Pattern::parse(value.text, most_parts(shape))) return *std::move(parsed);
  throw invalid_pattern(value, shape);
}

void add_patterns(Given value, std::string_view shape, PatternSet& patterns) {
  if (!patterns.add_list(value.text, most_parts(shape))) throw invalid_pattern(value, shape);
}

change::VouchedKey vouched_key(Given value) {
  const Error invalid = value.invalid(
      "Give [SCHEMA.]TABLE:COLUMN[,COLUMN]..., with each column once and no wildcard in it.");
  // A colon or a comma between double quotes is part of a name.
  std::vector<std::string> parts(1);
  bool is_quoted = false;
  for (const char c : value.text) {
    is_quoted = is_quoted != (c == '"');
    if (!is_quoted && c == (parts.size() == 1 ? ':' : ',')) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  change::VouchedKey key{value.text};
  if (parts.size() < 2 || !key.table.add_list(parts.front(), 2)) throw Error{invalid};
  for (const std::string& name : parts | std::views::drop(1)) {
    const auto column = Pattern::parse(name, 1);
    if (!column || column->parts().front().literals().empty()) throw Error{invalid};
    if (std::ranges::count(parts | std::views::drop(1), name) > 1) throw Error{invalid};
    key.columns.push_back(column->parts().front());
  }
  return key;
}

void add_mask(Given value, std::vector<change::Mask>& masks) {
  using enum change::Mask::Method;
  // An equals sign between double quotes is part of a name.
  const std::string_view text = value.text;
  std::size_t equals = 0;
  for (bool is_quoted = false; equals < text.size() && (is_quoted || text[equals] != '='); ++equals)
    is_quoted = is_quoted != (text[equals] == '"');
  const std::string_view how = text.substr(std::min(equals + 1, text.size()));
  const std::size_t colon = how.find(':');
  const std::string word = lower_case(trim(how.substr(0, colon))) + (contains(how, ":") ? ":" : "");

  for (const auto method : {hash, email, null, constant}) {
    change::Mask mask{method};
    if (mask.how() != word) continue;
    if (method == constant) mask.constant = how.substr(colon + 1);
    if (masks.empty() || masks.back().how() != mask.how()) masks.push_back(std::move(mask));
    add_patterns({value.option, std::string{text.substr(0, equals)}}, "[[SCHEMA.]TABLE.]COLUMN",
                 masks.back().columns);
    return;
  }
  throw value.invalid(
      "Give [[SCHEMA.]TABLE.]COLUMN=HOW, where HOW is hash, email, null or const:TEXT.");
}

std::shared_ptr<change::MaskKey> mask_key(Given value) {
  const std::string bytes = read_small_file(value.text, "key file");
  if (trim(bytes).size() < change::MaskKey::shortest) {
    throw Error{ErrorKind::refused,
                fmt::format("key file \"{}\" has fewer than {} bytes", value.text,
                            change::MaskKey::shortest),
                "Make a key with: openssl rand -hex 32"};
  }
  return std::make_shared<change::MaskKey>(trim(bytes));
}

plugin::Option plugin_option(Given value) {
  const auto equals = value.text.find('=');
  if (equals == std::string::npos) return {.name = value.text};
  return {.name = value.text.substr(0, equals), .value = value.text.substr(equals + 1)};
}

std::string choice(Given value, std::string_view words) {
  std::string name = lower_case(trim(value.text));
  const auto choices = split(words, '|');
  if (std::ranges::count(choices, name) != 0) return name;
  throw value.invalid(fmt::format("Give {}.", either(choices)));
}

namespace {

/// `rest` is what follows the scheme's colon.
std::string database_url(Given value, std::string_view rest) {
  const OptionValue hidden{value.option, "postgresql:..."};
  if (!consume(rest, "//")) throw hidden.invalid("Give postgresql://HOST/DATABASE.");
  // libpq would take a part of the password for the host or the port, and show it in its errors.
  if (rest.rfind('@') != std::string_view::npos && rest.rfind('@') != rest.find_first_of("@/?"))
    throw hidden.invalid(
        "Write @ as %40, except before the host, and / and ? in a password as %2F and %3F.");
  return fmt::format("postgresql://{}", rest);
}

/// Takes "SCHEME:" from the start of the text, and returns it in lower case; empty if there is
/// none.
std::string take_scheme(std::string_view& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return {};
  return lower_case(trim(std::exchange(text, trim(text.substr(colon + 1))).substr(0, colon)));
}

bool names_postgresql(std::string_view scheme) {
  return scheme == "postgresql" || scheme == "postgres";
}

std::string path_after(std::string_view scheme, Given value, std::string_view path) {
  if (consume(path, "//") && !path.starts_with('/')) {
    throw value.invalid(fmt::format(
        "Give {0}:PATH without the two slashes, or {0}:///PATH from the root.", scheme));
  }
  if (path.starts_with("~/"))
    throw value.invalid("The shell does not expand ~ after a colon. Give the folder in full.");
  if (path == "-") throw value.invalid("A copy needs a file. For standard output, use --start.");
  if (path.empty()) throw value.invalid(fmt::format("Give {}:PATH.", scheme));
  return std::string{path};
}

Destination lake(Given value, std::string_view catalog) {
  using enum target::Kind;
  constexpr auto database = Destination::Kind::database;
  const std::string scheme = take_scheme(catalog);
  if (scheme == "sqlite") return {database, path_after(scheme, value, catalog), lake_in_sqlite};
  if (!names_postgresql(scheme) || catalog.empty()) {
    throw OptionValue{value.option, "ducklake:..."}.invalid(
        "Give ducklake:sqlite:PATH, or ducklake:postgresql://HOST/DATABASE.");
  }
  // DuckDB's own form has a connection string after the scheme, and that can be a URL too.
  if (std::string_view url = catalog; names_postgresql(take_scheme(url))) catalog = url;
  return {database, catalog.starts_with("//") ? database_url(value, catalog) : std::string{catalog},
          lake_in_postgresql};
}

}  // namespace

Destination destination(Given value) {
  using enum Destination::Kind;
  const std::string_view text = trim(value.text);
  std::string_view address = text;
  const std::string scheme = take_scheme(address);
  if (names_postgresql(scheme)) return {database, database_url(value, address)};
  if (scheme == "file") return {file, path_after(scheme, value, address)};
  if (scheme == "duckdb")
    return {database, path_after(scheme, value, address), target::Kind::duckdb_file};
  if (scheme == "ducklake") return lake(value, address);
  if (scheme == "kafka") {
    if (consume(address, "//") && address.ends_with('/')) address.remove_suffix(1);
    return {kafka, brokers({value.option, std::string{address}})};
  }
  // Not the whole value, which may be a URL or a connection string with a password.
  const std::string_view start = text.substr(0, text.find_first_of(":="));
  throw OptionValue{value.option, fmt::format("{}{}", start, start == text ? "" : "...")}.invalid(
      "Give file:PATH, kafka:HOST:PORT, postgresql://HOST/DATABASE, duckdb:PATH or "
      "ducklake:sqlite:PATH.");
}

std::string data_path(Given value) {
  const std::string_view path = trim(value.text);
  if (path.empty() || path.starts_with('~') || printable(path) != path)
    throw value.invalid("Give a folder in full, or s3://BUCKET/FOLDER.");
  return std::string{path};
}

Duration period(Given value) {
  const Duration time = duration(value);
  if (time == Duration::zero()) throw value.invalid("Give a time above zero, such as 10s or 7d.");
  return time;
}

std::string brokers(Given value) {
  const std::string_view list = trim(value.text);
  if (list.find_first_not_of(", ") == std::string_view::npos)
    throw value.invalid("Give HOST:PORT, or several with commas.");
  return std::string{list};
}

sink::kafka::TopicTemplate topic(Given value) {
  if (auto parsed = sink::kafka::TopicTemplate::parse(value.text)) return *std::move(parsed);
  throw value.invalid(
      "Give up to 249 letters, digits, dots, hyphens and underscores, with any of {slot}, {schema} "
      "and {table}.");
}

sink::Retention retention(Given value) {
  const std::string_view text = trim(value.text);
  const sink::Retention kept{
      .files = parse_number<std::uint32_t>(text).value_or(0),
      .age = ends_with_unit(text) ? parse_duration(text).value_or(Duration{}) : Duration{}};
  // 0 could mean none as well as all.
  if (!kept) throw value.invalid("Give a number of files from 1 up, or a time such as 12h or 7d.");
  return kept;
}

std::uint64_t row_rate(Given value) {
  if (const auto rate = parse_number<std::uint32_t>(trim(value.text)).value_or(0)) return rate;
  throw value.invalid("Give a whole number of rows, such as 10000.");
}

std::string table_list(Given value) {
  PatternSet checked;
  add_patterns(value, "[SCHEMA.]TABLE", checked);
  return value.text;
}

std::string publication(Given value) {
  const std::string_view name = trim(value.text);
  if (name.empty() || name.size() > pg::longest_name) {
    throw value.invalid("Give a name of 1 to 63 bytes.");
  }
  return std::string{name};
}

std::string listen_address(Given value) {
  const std::string text = lower_case(trim(value.text));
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
    throw value.invalid(
        "Give PORT or HOST:PORT, with a port from 1 to 65535 and an IPv6 address in brackets.");
  }
  return fmt::format("{}:{}", host.empty() ? "127.0.0.1" : host, port);
}

Duration inactivity(Given value) {
  const Duration time = duration(value);
  // A unit is required, or a user who means seven days by "7" would lose a slot after seven
  // seconds.
  if (time != Duration::zero() && !ends_with_unit(trim(value.text)))
    throw value.invalid("Add a unit: s, min, h or d.");
  return time;
}

std::size_t jobs(Given value) {
  constexpr std::size_t most = 64;
  if (const auto count = parse_number<std::size_t>(trim(value.text)); count && *count <= most)
    return *count;
  throw value.invalid("Give a number up to 64, or 0 for the walsender alone.");
}

void add_ops(Given value, change::Ops& ops) {
  const auto names = split(value.text, ',');
  const auto unknown = [](std::string_view name) { return !change::parse_op(name); };
  if (names.empty() || std::ranges::any_of(names, unknown)) {
    throw value.invalid(
        "Give some of insert, update, delete, truncate and message, with commas between.");
  }
  for (const std::string_view name : names) ops.add(change::parse_op(name).value_or(change::Op{}));
}

std::string shell_command(Given value) {
  // An empty command succeeds, so --exec="$UNSET" would confirm every change.
  if (trim(value.text).empty()) throw value.invalid("Give a command for the shell.");
  return value.text;
}

sink::command::BatchSize batch_size(Given value) {
  constexpr std::size_t most = std::size_t{1} << 30U;
  const std::string_view text = trim(value.text);
  const auto lines = parse_number<std::size_t>(text);
  const bool has_unit = !text.empty() && lower_case(text).back() == 'b';
  const std::uint64_t amount = lines.value_or(has_unit ? parse_size(text).value_or(0) : 0);
  if (amount == 0 || amount > most) {
    throw value.invalid("Give a number of lines, such as 1000, or a size up to 1GB, such as 4MB.");
  }
  if (lines) return {.lines = amount};
  return {.lines = most, .bytes = amount};
}

void add_excluded_slots(Given value, Patterns& patterns) {
  const auto fits_no_name = [](const std::string& fragment) {
    return fragment.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos;
  };
  const auto items = split(value.text, ',');
  const std::size_t before = patterns.size();
  for (const std::string_view item : items) {
    const auto parsed = Pattern::parse(item, 1);
    if (parsed && std::ranges::none_of(parsed->parts().front().fragments(), fits_no_name))
      patterns.push_back(*parsed);
  }
  // A pattern that protects nothing would let the slot be dropped.
  if (items.empty() || patterns.size() < before + items.size()) {
    throw value.invalid(
        "Names have only letters, digits and underscores, and the wildcards are *, "
        "? and [...]. Put commas between several.");
  }
}

}  // namespace walcat::cli
