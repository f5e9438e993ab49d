#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "walcat/catalog/relation.hpp"
#include "walcat/catalog/visibility.hpp"

namespace walcat::catalog {

/// A set of transaction IDs that are close together.
class XidSet {
 public:
  static constexpr std::uint32_t word_size = 32;

  void insert(Xid xid) { words_[xid / word_size] |= 1U << (xid % word_size); }
  /// Bit B of word W stands for the ID W * word_size + B.
  const std::map<std::uint32_t, std::uint32_t>& words() const { return words_; }

 private:
  std::map<std::uint32_t, std::uint32_t> words_;
};

/// What the messages of a transaction depend on, if the server has streamed it while it was open.
struct Streamed {
  Xid xid = 0;
  XidSet subtransactions;
  /// The names of its tables' schemas, in the server's encoding.
  std::set<std::string> schemas;
  /// The types of its tables' columns.
  std::set<Oid> types;
};

}  // namespace walcat::catalog
