#pragma once

#include <cstdint>
#include <initializer_list>

namespace walcat::cli {

/// What a command does. If its options ask for several, the last in this order counts. Those up to
/// `watch` build on each other: --create-slot with --start is `start`.
enum class Action : std::uint8_t {
  none,
  publish,
  create,
  start,
  peek,
  temporary,
  watch,
  drop,
  reload,
  list,
  prune,
  check,
  verify,
  cutover
};

class Actions {
 public:
  constexpr Actions() = default;
  constexpr Actions(std::initializer_list<Action> actions) {
    for (const Action action : actions) bits_ |= 1U << static_cast<unsigned>(action);
  }

  constexpr bool empty() const { return bits_ == 0; }
  constexpr bool has(Action action) const { return (bits_ & Actions{action}.bits_) != 0; }
  constexpr Actions with(Actions others) const { return Actions{bits_ | others.bits_}; }
  constexpr Actions without(Actions others) const { return Actions{bits_ & ~others.bits_}; }
  static constexpr Actions all() { return Actions{~0U}; }

 private:
  constexpr explicit Actions(unsigned bits) : bits_(bits) {}

  unsigned bits_ = 0;
};

inline constexpr Actions stream_actions{Action::start, Action::peek, Action::temporary,
                                        Action::watch};
inline constexpr Actions care_actions{Action::list, Action::prune, Action::check};
inline constexpr Actions proof_actions{Action::verify, Action::cutover};
/// The actions whose --format is that of their report.
inline constexpr Actions report_actions = care_actions.with(proof_actions);
/// The actions that set up a feed or run one.
inline constexpr Actions feed_actions = stream_actions.with({Action::publish, Action::create});

}  // namespace walcat::cli
