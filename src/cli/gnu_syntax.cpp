#include "walcat/cli/gnu_syntax.hpp"

#include <getopt.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "walcat/base/text.hpp"

namespace walcat::cli {
namespace {

constexpr int operand_code = 1;
constexpr int first_long_code = 256;

/// getopt_long()'s view of the options that CLI11 holds.
class Tables {
 public:
  Tables(const CLI::App& app, const OwnOptions& own) {
    int code = first_long_code;
    for (const CLI::Option* declared : app.get_options()) {
      const bool takes_value = declared->get_expected_min() > 0;
      for (const std::string& letter : declared->get_snames()) {
        by_code_[letter.front()] = declared;
        // '?' is also the code for an error, so -? is left to arrive as one.
        if (letter != "?") letters_ += letter + (takes_value ? ":" : "");
      }
      by_code_[code] = declared;
      for (const std::string& name : declared->get_lnames()) {
        const option entry{name.c_str(), takes_value ? required_argument : no_argument, nullptr,
                           code};
        all_.push_back(entry);
        if (!own.contains(declared)) original_.push_back(entry);
      }
      ++code;
    }
    all_.emplace_back();
    original_.emplace_back();
  }

  const char* letters() const { return letters_.c_str(); }

  /// walcat's own options are offered only if the word is the full name of one. So no abbreviation
  /// of an original option ever becomes ambiguous.
  const option* names_for(std::span<char* const> argv, std::size_t index) const {
    const bool ours =
        name_in(argv[index]) == "op" ? means_our_op(argv, index) : is_ours(argv[index]);
    return (ours ? all_ : original_).data();
  }

  bool knows(int code) const { return by_code_.contains(code); }
  const CLI::Option& at(int code) const { return *by_code_.at(code); }

 private:
  static std::string_view name_in(std::string_view word) {
    return word.starts_with("--") ? word.substr(2, word.find('=') - 2) : "";
  }

  bool is_ours(std::string_view word) const {
    const auto named = [name = name_in(word)](const option& entry) {
      return entry.name != nullptr && name == entry.name;
    };
    return std::ranges::any_of(all_, named) && std::ranges::none_of(original_, named);
  }

  /// --op is also short for --option, and stays so on any line that could be the original's.
  bool means_our_op(std::span<char* const> argv, std::size_t index) const {
    std::string_view value = argv[index];
    if (contains(value, "=")) {
      value.remove_prefix(value.find('=') + 1);
    } else {
      value = index + 1 < argv.size() ? argv[index + 1] : "";
    }
    const auto is_op = [](std::string_view name) { return change::parse_op(name).has_value(); };
    const auto is_other_own = [&](const char* word) {
      return name_in(word) != "op" && is_ours(word);
    };
    return (!contains(value, "=") && std::ranges::any_of(split(value, ','), is_op)) ||
           std::ranges::any_of(argv, is_other_own);
  }

  std::string letters_ = "-";  // Operands come in order, so the next word is always known.
  std::vector<option> all_;
  std::vector<option> original_;
  std::map<int, const CLI::Option*> by_code_;
};

/// How many letters have to be added, removed, replaced, or swapped with the next.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::vector<std::size_t>> costs(from.size() + 1,
                                              std::vector<std::size_t>(to.size() + 1));
  std::iota(costs[0].begin(), costs[0].end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    costs[i][0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      costs[i][j] = std::min({costs[i - 1][j] + 1, costs[i][j - 1] + 1,
                              costs[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        costs[i][j] = std::min(costs[i][j], costs[i - 2][j - 2] + 1);
    }
  }
  return costs.back().back();
}

}  // namespace

Tokens tokenize(const CLI::App& app, const OwnOptions& own, std::span<char* const> argv,
                bool print_errors) {
  const Tables tables{app, own};
  opterr = print_errors ? 1 : 0;
  optind = 0;  // Starts afresh.

  Tokens tokens;
  for (std::size_t next = 1; next < argv.size(); next = static_cast<std::size_t>(optind)) {
    const int code = ::getopt_long(static_cast<int>(argv.size()), argv.data(), tables.letters(),
                                   tables.names_for(argv, next), nullptr);
    if (code == -1) {
      const auto rest = argv.subspan(static_cast<std::size_t>(optind));
      tokens.operands.insert(tokens.operands.end(), rest.begin(), rest.end());
      break;
    }
    if (code == operand_code) {
      tokens.operands.emplace_back(optarg);
      continue;
    }
    if (code == '?' && optopt != '?') {
      tokens.rejected = true;
      if (!tables.knows(optopt)) tokens.unknown_word = argv[next];
      break;
    }
    const CLI::Option& found = tables.at(code);
    const std::string& name = found.get_lnames().front();
    tokens.options.push_back({.option = &found});
    if (found.get_expected_min() > 0) tokens.options.back().value = optarg;
    tokens.only_prints = name == "help" || name == "version";
    if (tokens.only_prints) break;
  }
  return tokens;
}

void apply_options(CLI::App& app, std::span<const GivenOption> options) {
  std::vector<std::string> words;
  for (const auto& [option, value] : options) {
    words.push_back("--" + option->get_lnames().front());
    if (value) words.push_back(*value);
  }
  app.parse(std::vector<std::string>{words.rbegin(), words.rend()});
}

std::string explain_rejection(const CLI::App& app, const OwnOptions& own,
                              std::span<char* const> argv) {
  std::array<char, 4096> words{};
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> memory{
      ::fmemopen(words.data(), words.size() - 1, "w"), std::fclose};
  if (!memory) return {};
  std::FILE* const usual = std::exchange(stderr, memory.get());
  tokenize(app, own, argv, /*print_errors=*/true);
  stderr = usual;
  static_cast<void>(std::fflush(memory.get()));
  return std::string{trim(words.data())};
}

std::string hint_for_unknown(const CLI::App& app, std::string_view word, std::string_view dashes) {
  constexpr std::size_t longest_name = 40;
  word.remove_prefix(std::min(word.find_first_not_of('-'), word.size()));
  std::string typed = lower_case(word.substr(0, word.find('=')));
  std::ranges::replace(typed, '_', '-');
  if (typed == "database") typed = "dbname";
  if (typed.size() < 3 || typed.size() > longest_name) return {};

  std::map<std::size_t, std::vector<std::string>> by_distance;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) {
      // walcat's own options cannot be abbreviated, so a part of a name is a likely mistake.
      const std::size_t as_part = contains(name, typed) ? 2 : longest_name;
      const std::size_t distance =
          std::min(edit_distance(typed, name), name.starts_with(typed) ? 1 : as_part);
      if (distance <= (typed.size() + 2) / 3 || contains(name, typed))
        by_distance[distance].push_back(fmt::format("{}{}", dashes, name));
    }
  }
  if (by_distance.empty() || by_distance.begin()->second.size() > 3) return {};
  return fmt::format("Did you mean {}?", fmt::join(by_distance.begin()->second, " or "));
}

}  // namespace walcat::cli
