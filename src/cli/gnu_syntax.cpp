#include "walcat/cli/gnu_syntax.hpp"

#include <getopt.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "walcat/base/text.hpp"

namespace walcat::cli {
namespace {

constexpr int operand_code = 1;
constexpr int first_long_code = 256;

/// The options as getopt_long() takes them.
class Tables {
 public:
  explicit Tables(const Options& options) {
    int code = first_long_code;
    for (const Option& declared : options) {
      if (!declared.letter.empty()) by_code_[declared.letter.front()] = &declared;
      // '?' is also the code for an error, so -? is left to arrive as one.
      if (!declared.letter.empty() && declared.letter != "?")
        letters_ += declared.letter + (declared.takes_value() ? ":" : "");
      by_code_[code] = &declared;
      int argument = declared.takes_value() ? required_argument : no_argument;
      if (declared.value_is_optional) argument = optional_argument;
      for (const std::string& name : declared.names) {
        all_.push_back({name.c_str(), argument, nullptr, code});
        if (declared.is_original) original_.push_back(all_.back());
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
  const Option& at(int code) const { return *by_code_.at(code); }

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
  std::map<int, const Option*> by_code_;
};

}  // namespace

Tokens tokenize(const Options& declared, std::span<char* const> argv, bool print_errors) {
  const Tables tables{declared};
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
    const Option& found = tables.at(code);
    GivenOption& given = tokens.options.emplace_back(GivenOption{.option = &found});
    if (optarg != nullptr) given.value = optarg;
    tokens.only_prints = given.is("help") || given.is("version");
    if (tokens.only_prints) break;
  }
  return tokens;
}

std::string explain_rejection(const Options& declared, std::span<char* const> argv) {
  std::array<char, 4096> words{};
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> memory{
      ::fmemopen(words.data(), words.size() - 1, "w"), std::fclose};
  if (!memory) return {};
  std::FILE* const usual = std::exchange(stderr, memory.get());
  tokenize(declared, argv, /*print_errors=*/true);
  stderr = usual;
  static_cast<void>(std::fflush(memory.get()));
  return std::string{trim(words.data())};
}

}  // namespace walcat::cli
