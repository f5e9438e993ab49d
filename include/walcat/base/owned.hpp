#pragma once

#include <functional>
#include <memory>
#include <utility>

namespace walcat {

/// Owns what a C library frees with `destroy`.
template <typename Object, auto destroy>
using Owned = std::unique_ptr<Object, std::integral_constant<decltype(destroy), destroy>>;

/// Calls a function, which must not throw, at the end of its scope.
class OnExit {
 public:
  explicit OnExit(std::function<void()> action) : action_(std::move(action)) {}
  OnExit(const OnExit&) = delete;
  OnExit& operator=(const OnExit&) = delete;
  ~OnExit() { action_(); }

 private:
  std::function<void()> action_;
};

}  // namespace walcat
