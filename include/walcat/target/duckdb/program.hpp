#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "walcat/base/child.hpp"
#include "walcat/base/descriptor.hpp"
#include "walcat/base/waiter.hpp"

namespace walcat::target::duckdb {

/// Whether the program takes SQL with this text as it is. It reads lines, from whose end it strips
/// a carriage return, and at whose start Ctrl-C cancels the statement.
bool can_be_typed(std::string_view text);

/// A running `duckdb`. It ends, and removes what it has spilled, when walcat does in any way.
class Program {
 public:
  /// Gets a row whose one column is a JSON array.
  using Reader = std::function<void(const nlohmann::json&)>;

  /// `data` becomes /dev/fd/3.
  Program(std::map<std::string, std::string> environment, int data, Waiter& waiter);

  /// Runs statements until one fails, and returns its message; empty if none does. Throws if the
  /// program is not installed, or has ended.
  [[nodiscard]] std::string run(const std::string& statements, const Reader& take = {});

 private:
  /// The result is valid until the next call.
  std::string_view next_line(const std::string& failure);

  Waiter& waiter_;
  std::string success_mark_;
  std::string end_mark_;
  PipeEnds input_;
  PipeEnds output_;
  Child child_;
  std::string received_;
  std::size_t taken_ = 0;
};

}  // namespace walcat::target::duckdb
