#pragma once

#include <iconv.h>

#include <memory>
#include <string>
#include <string_view>

namespace walcat {

/// Such a text is the same in all of the server's encodings.
bool is_ascii(std::string_view text);

/// A database's encoding. In all of them a byte below 128 is always that ASCII character, so text
/// can be parsed and put together before it is converted.
class Encoding {
 public:
  /// `name` is the server's. SQL_ASCII and MULE_INTERNAL are read as UTF-8.
  explicit Encoding(std::string_view name = "UTF8");

  /// The result is `text` itself, or lies in `buffer`. An invalid byte, or a character that Unicode
  /// lacks, becomes U+FFFD.
  std::string_view to_utf8(std::string_view text, std::string& buffer) const;
  std::string to_utf8(std::string_view text) const;
  /// A character that the encoding lacks becomes question marks.
  std::string from_utf8(std::string_view text) const;
  /// The first place from `at` on that is sure not to be inside a character.
  std::size_t boundary_from(std::string_view text, std::size_t at) const;
  /// Whether the bytes could be a value of type text.
  bool is_text(std::string_view bytes) const;

 private:
  struct Close {
    void operator()(iconv_t converter) const { ::iconv_close(converter); }
  };
  using Converter = std::unique_ptr<void, Close>;

  /// How many bytes to pass over where `text` cannot be converted.
  std::size_t unconvertible_size(std::string_view text) const;

  /// Null for UTF-8.
  Converter decoder_;
  Converter encoder_;
  /// iconv() would join a letter and its accent, which the server does not.
  bool byte_by_byte_ = false;
  /// In the EUC encodings, the size of a character that begins with 0x8E; 0 in the others.
  std::size_t euc_shift_2_size_ = 0;
};

}  // namespace walcat
