#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace walcat {

/// A position in the write-ahead log. 0/0 means "none", as it does on the server.
class Lsn {
 public:
  constexpr Lsn() = default;
  constexpr explicit Lsn(std::uint64_t value) : value_(value) {}

  /// Reads "16/B374D848", in either case and with white space around it.
  static std::optional<Lsn> parse(std::string_view text);

  constexpr std::uint64_t value() const { return value_; }
  constexpr explicit operator bool() const { return value_ != 0; }
  constexpr auto operator<=>(const Lsn&) const = default;

  std::string text() const;
  /// "00000016/B374D848", which sorts as text.
  std::string padded() const;
  /// As the programs of that PostgreSQL version print an LSN, for the messages that walcat shares
  /// with pg_recvlogical.
  std::string text_for(int server_version) const;

 private:
  std::uint64_t value_ = 0;
};

}  // namespace walcat
