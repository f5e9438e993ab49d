#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/descriptor.hpp"

namespace walcat::verify {

/// Sorts any number of records by their bytes. What does not fit in memory goes to a scratch file.
class Sorter {
 public:
  explicit Sorter(std::size_t memory = std::size_t{8} << 20U) : memory_(memory) {}

  void add(std::string_view record);

  /// Passes all records on in order. Call it only once.
  void drain(const std::function<void(std::string_view)>& take);

 private:
  class Run;

  std::vector<std::string_view> sorted() const;
  void spill();

  std::size_t memory_;
  /// Each record follows its size, here and in the file.
  std::string buffer_;
  Descriptor file_;
  /// Where each sorted run ends in the file.
  std::vector<std::uint64_t> ends_;
};

}  // namespace walcat::verify
