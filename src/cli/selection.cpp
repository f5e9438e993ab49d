#include "walcat/cli/selection.hpp"

#include <algorithm>
#include <map>

namespace walcat::cli {
namespace {

/// Whether a feed could have the option, and the action cannot.
bool is_only_for_feed(const GivenOption& given, Action action) {
  // The reports have --format too, but only as JSON.
  if (given.is("format") && report_actions.has(action)) return given.word() != "json";
  const Actions& actions = given.option->use.actions;
  return actions.has(Action::start) && !actions.has(action);
}

class Selector {
 public:
  explicit Selector(const std::vector<GivenOption>& given) {
    choose_action(given);
    const auto shows_a_feed = [&](const GivenOption& one) {
      return may_describe_feed(one) && (one.is("to") || is_only_for_feed(one, action_));
    };
    // A peek or a watch could use a feed's output, so for them any options file counts as a feed's.
    borrows_ = action_ == Action::peek || action_ == Action::watch ||
               (action_ != Action::start && std::ranges::any_of(given, shows_a_feed));
    for (const GivenOption& one : given) {
      if (one.is("format")) has_own_format_ = !one.is_from_file();
    }
  }

  Action action() const { return action_; }

  bool counts(const GivenOption& given) const {
    const Use& use = given.option->use;
    if (action_ == Action::none || use.refused_by.has(action_)) return true;
    if (use.actions.has(Action::start)) return !is_borrowed(given) || is_wanted(given);
    // A file can have options for slot care too. But two actions in one file contradict each other.
    const bool is_second_action = use.asks_for != Action::none && given.layer == deciding_layer_;
    return use.actions.has(action_) || !given.is_from_file() || is_second_action;
  }

  /// Whether the option is one of a feed that the action does not run.
  bool is_borrowed(const GivenOption& given) const { return borrows_ && may_describe_feed(given); }

 private:
  /// The last layer that asks for an action decides.
  void choose_action(const std::vector<GivenOption>& given) {
    std::map<std::size_t, Action> by_layer;
    for (const GivenOption& one : given) {
      if (one.is("to")) layer_of_to_ = one.layer;
      if (const Action asked = one.option->use.asks_for; asked != Action::none)
        by_layer[one.layer] = std::max(by_layer[one.layer], asked);
    }
    for (const auto& [layer, asked] : by_layer) {
      // --create-slot adds to a file's `start`. A file with `to` has that step already, so there
      // it asks for the step alone.
      const bool adds_up =
          feed_actions.has(action_) && feed_actions.has(asked) && deciding_layer_ != layer_of_to_;
      action_ = adds_up ? std::max(action_, asked) : asked;
      deciding_layer_ = layer;
    }
  }

  /// An option that was written together with the action is meant for it, unless --to is there too.
  bool may_describe_feed(const GivenOption& given) const {
    return given.layer < deciding_layer_ || given.layer == layer_of_to_;
  }

  bool is_wanted(const GivenOption& borrowed) const {
    const Use& use = borrowed.option->use;
    if (is_only_for_feed(borrowed, action_)) return false;
    // Options such as --format, --file and --endpos may have been typed for the action.
    const bool may_be_for_action =
        borrowed.is("format") ||
        (use.borrowers.empty() && use.needs_of_output == nullptr && use.asks_for == Action::none);
    if (!borrowed.is_from_file() && may_be_for_action) return true;
    // A typed format replaces the file's format with its options.
    if (has_own_format_ && borrowed.is_from_file() &&
        use.needs_of_format == &format::Abilities::is_adjustable)
      return false;
    return use.borrowers.has(action_);
  }

  Action action_ = Action::none;
  std::size_t deciding_layer_ = 0;
  std::optional<std::size_t> layer_of_to_;
  bool borrows_ = false;
  bool has_own_format_ = false;
};

}  // namespace

const GivenOption* Selection::find(std::string_view name) const {
  const auto last = std::ranges::find_if(options.rbegin(), options.rend(),
                                         [&](const GivenOption& given) { return given.is(name); });
  return last != options.rend() ? &*last : nullptr;
}

Selection select_options(std::vector<GivenOption> given) {
  const Selector selector{given};
  const bool stores = std::ranges::any_of(given, [&](const GivenOption& one) {
    return selector.is_borrowed(one) &&
           (one.is("to") || one.is("exactly-once") || one.is("state-file"));
  });
  std::erase_if(given, [&](const GivenOption& one) { return !selector.counts(one); });
  return {selector.action(), std::move(given), stores};
}

}  // namespace walcat::cli
