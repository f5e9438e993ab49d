#pragma once

#include <forward_list>
#include <string>
#include <string_view>
#include <utility>

#include "walcat/base/encoding.hpp"
#include "walcat/change/change.hpp"

namespace walcat::plugin {

/// Makes UTF-8 of the text that the server sends. Only text that differs in UTF-8 is copied.
class Transcoder {
 public:
  explicit Transcoder(Encoding encoding) : encoding_(std::move(encoding)) {}

  /// Sets each cell's `text` from its `bytes`.
  void convert(change::Row& row);
  /// Sets the message's `prefix` and `text` from their bytes.
  void convert(change::Message& message);
  /// Frees the copies, and so invalidates the texts that `convert` has set.
  void release() { copies_.clear(); }

  const Encoding& encoding() const { return encoding_; }

 private:
  Encoding::Converted convert(std::string_view bytes);

  Encoding encoding_;
  std::forward_list<std::string> copies_;
};

inline change::QualifiedName to_utf8(const change::QualifiedName& bytes, const Encoding& encoding) {
  return {encoding.to_utf8(bytes.schema), encoding.to_utf8(bytes.name)};
}

}  // namespace walcat::plugin
