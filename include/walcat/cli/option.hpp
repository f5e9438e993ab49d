#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/cli/action.hpp"
#include "walcat/cli/option_values.hpp"
#include "walcat/format/abilities.hpp"
#include "walcat/sink/abilities.hpp"

namespace walcat::cli {

/// How an option goes with the actions, the formats, the outputs and other options.
struct Use {
  /// What a further value does.
  enum class Again : std::uint8_t {
    replaces,
    /// It adds to the values in the same file, or on the command line, and replaces the others.
    adds_in_layer,
    adds
  };

  struct Prerequisite {
    std::string_view name;
    std::function<bool()> is_given;
  };

  /// The actions that it belongs to.
  Actions actions = Actions::all();
  /// The actions that take it from the options file of a feed. A peek, for example, wants the
  /// feed's filters, but must not write to the feed's file.
  Actions borrowers = Actions::all();
  /// The actions that could do harm by ignoring it. They refuse it even in an options file.
  Actions refused_by;
  Action asks_for = Action::none;
  Again again = Again::replaces;
  bool format::Abilities::* needs_of_format = nullptr;
  bool sink::Abilities::* needs_of_output = nullptr;
  std::optional<Prerequisite> needs;
  /// The short help has it, besides the options of pg_recvlogical.
  bool is_common = false;
};

struct Option {
  std::string_view heading;
  /// Empty if it has none.
  std::string letter;
  std::vector<std::string> names;
  /// Empty for a flag. FILE is a file's name, and words with | between are the only choices.
  std::string placeholder;
  bool value_is_optional = false;
  std::string_view text;
  /// pg_recvlogical has it too, and so it can be abbreviated.
  bool is_original = false;
  /// Stores a value. It throws `refused` for an invalid one.
  std::function<void(Given)> handler;
  Use use;

  /// Sets the letter, the names and the placeholder from a text such as "-f,--file=FILE", "--drain"
  /// or "--help[=all]".
  void set_syntax(std::string_view syntax);

  const std::string& name() const { return names.front(); }
  bool takes_value() const { return !placeholder.empty() && !value_is_optional; }
};

using Options = std::vector<Option>;

/// One use of an option, on the command line or in an options file.
struct GivenOption {
  const Option* option = nullptr;
  /// Nothing for a flag.
  std::optional<std::string> value;
  /// Such as "app.conf:3". It is empty on the command line.
  std::string place;
  /// The options files are counted from 0, and the command line comes after them.
  std::size_t layer = 0;

  bool is(std::string_view name) const { return option->name() == name; }
  bool is_from_file() const { return !place.empty(); }
  /// The value in lower case, without the spaces around it.
  std::string word() const;
  /// A quantity or a position of zero switches the option off.
  bool is_off() const;
};

}  // namespace walcat::cli
