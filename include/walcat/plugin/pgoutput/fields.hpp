#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "walcat/base/big_endian.hpp"
#include "walcat/base/error.hpp"
#include "walcat/change/change.hpp"

namespace walcat::plugin::pgoutput {

inline Error malformed(std::string_view what) {
  return {ErrorKind::undecodable, fmt::format("malformed pgoutput message: {}", what)};
}

/// Reads a message's fields in turn, and never beyond its end.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::size_t size) {
    if (size > rest_.size()) {
      throw malformed(fmt::format("expected {} more bytes, got {}", size, rest_.size()));
    }
    const std::string_view field = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return field;
  }

  template <std::unsigned_integral Number>
  Number number() {
    return big_endian<Number>(bytes(sizeof(Number)));
  }

  char letter() { return bytes(1).front(); }
  Lsn lsn() { return Lsn{number<std::uint64_t>()}; }
  std::string_view counted() { return bytes(number<std::uint32_t>()); }

  std::string_view string() {
    const std::string_view text = bytes(std::min(rest_.find('\0'), rest_.size()) + 1);
    return text.substr(0, text.size() - 1);
  }

  catalog::QualifiedName name() {
    const std::string_view schema = string();
    return {std::string{schema.empty() ? "pg_catalog" : schema}, std::string{string()}};
  }

  change::Time time() {
    using namespace std::chrono;
    // A replication origin can give its transactions any time, even infinity.
    const microseconds since_2000{static_cast<std::int64_t>(number<std::uint64_t>())};
    return sys_days{2000y / January / 1} +
           std::clamp<microseconds>(since_2000, years{-1998}, years{7999});
  }

  std::string_view rest() { return std::exchange(rest_, {}); }

  void require_end() const {
    if (!rest_.empty()) throw malformed(fmt::format("{} bytes are left over", rest_.size()));
  }

 private:
  std::string_view rest_;
};

}  // namespace walcat::plugin::pgoutput
