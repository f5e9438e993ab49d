#include "walcat/cli/selection.hpp"

#include <algorithm>
#include <map>

#include "walcat/base/text.hpp"

namespace walcat::cli {
namespace {

/// Whether a stream could have the option, and the action cannot.
bool is_only_for_feed(const GivenOption& given, Action action) {
  const Actions& actions = given.option->use.actions;
  // The reports have --format too, but only as JSON.
  if (given.is("format") && care_actions.has(action))
    return lower_case(trim(given.value.value_or(""))) != "json";
  return actions.has(Action::start) && !actions.has(action);
}

class Selector {
 public:
  explicit Selector(const std::vector<GivenOption>& given) {
    std::map<std::size_t, Action> by_layer;
    for (const GivenOption& one : given) {
      if (const Action asked = one.option->use.asks_for; asked != Action::none)
        by_layer[one.layer] = std::max(by_layer[one.layer], asked);
      if (one.is("to")) layer_of_target_ = one.layer;
    }
    for (const auto& [layer, asked] : by_layer) {
      const bool adds_up = feed_actions.has(action_) && feed_actions.has(asked);
      action_ = adds_up ? std::max(action_, asked) : asked;
      deciding_layer_ = layer;
    }
    const auto shows_a_feed = [&](const GivenOption& one) {
      return may_describe_feed(one) && (one.is("to") || is_only_for_feed(one, action_));
    };
    borrows_ = action_ == Action::watch ||
               (action_ != Action::start && std::ranges::any_of(given, shows_a_feed));
  }

  Action action() const { return action_; }

  bool counts(const GivenOption& given) const {
    const Use& use = given.option->use;
    const bool is_typed = !given.is_from_file();
    if (action_ == Action::none || use.guards.has(action_)) return true;
    if (!use.actions.has(Action::start)) {
      const bool is_rival = use.asks_for != Action::none && given.layer == deciding_layer_;
      return use.actions.has(action_) || is_typed || is_rival;
    }
    if (!borrows_ || !may_describe_feed(given)) return true;
    if (is_only_for_feed(given, action_)) return false;
    // What the user has typed may be meant for the action, unless it is about the feed's output.
    return is_typed ? use.needs_of_output == nullptr : use.borrowers.has(action_);
  }

 private:
  /// Otherwise the option was written together with the action, and has to fit it.
  bool may_describe_feed(const GivenOption& given) const {
    return given.layer < deciding_layer_ || given.layer == layer_of_target_;
  }

  Action action_ = Action::none;
  std::size_t deciding_layer_ = 0;
  std::optional<std::size_t> layer_of_target_;
  /// The options are those of a feed, and the action is not to run that feed.
  bool borrows_ = false;
};

}  // namespace

const GivenOption* Selection::find(std::string_view name) const {
  const auto last = std::ranges::find_if(options.rbegin(), options.rend(),
                                         [&](const GivenOption& given) { return given.is(name); });
  return last != options.rend() ? &*last : nullptr;
}

Selection select_options(std::vector<GivenOption> given) {
  const Selector selector{given};
  std::erase_if(given, [&](const GivenOption& one) { return !selector.counts(one); });
  return {selector.action(), std::move(given)};
}

}  // namespace walcat::cli
