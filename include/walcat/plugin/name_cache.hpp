#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace walcat::plugin {

/// Caches what has been worked out about a name, under its spelling in the stream.
template <typename Value>
class NameCache {
 public:
  template <std::invocable Make>
  Value& get(std::string_view spelling, Make make) {
    const auto found = values_.find(spelling);
    return (found != values_.end() ? found : values_.emplace(spelling, make()).first)->second;
  }

  /// Bounds memory where tables come and go. Call it while no reference is held.
  void trim() {
    if (values_.size() > 10'000) values_.clear();
  }

 private:
  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace walcat::plugin
