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

  /// Gives each cell the text of its bytes.
  void convert(change::Row& row);
  /// Gives it the texts of its prefix and its content.
  void convert(change::Message& message);
  /// Ends the life of all those texts.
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
