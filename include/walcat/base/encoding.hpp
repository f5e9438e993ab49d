#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace walcat {

/// ASCII text is the same in every server encoding, and so needs no conversion.
bool is_ascii(std::string_view text);

/// Whether the byte of UTF-8 is not the first of its character.
constexpr bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

/// Whether converting `bytes` to the UTF-8 `text` has replaced any bytes by U+FFFD.
bool is_lossy(std::string_view text, std::string_view bytes);

/// A database's encoding. In every server encoding a byte below 128 is always that ASCII character,
/// so text can be parsed before it is converted. Threads may share an Encoding.
class Encoding {
 public:
  struct Converted {
    std::string_view text;
    /// An invalid byte, or a character that Unicode lacks, has become U+FFFD.
    bool is_lossy = false;
  };

  /// `name` is as in server_encoding. SQL_ASCII and MULE_INTERNAL are read as UTF-8.
  explicit Encoding(std::string_view name = "UTF8");

  /// The result is a view of `bytes` if they need no conversion, and otherwise of `buffer`.
  Converted to_utf8(std::string_view bytes, std::string& buffer) const;
  std::string to_utf8(std::string_view bytes) const;
  /// A character that the encoding lacks becomes question marks.
  std::string from_utf8(std::string_view text) const;
  /// Whether `text`, which was converted from `bytes`, converts back to other bytes. That can
  /// happen because the EUC encodings have two codes for some characters.
  bool is_second_spelling(std::string_view bytes, std::string_view text) const {
    return euc_shift_2_size_ != 0 && from_utf8(text) != bytes;
  }

 private:
  /// How many bytes to pass over where `text` cannot be converted.
  std::size_t unconvertible_size(std::string_view text) const;

  /// Empty for UTF-8.
  std::string iconv_name_;
  /// Given more than one byte, iconv() would join a letter and its accent. The server does not.
  bool byte_by_byte_ = false;
  /// In the EUC encodings, the size of a character that begins with 0x8E; 0 in the others.
  std::size_t euc_shift_2_size_ = 0;
};

}  // namespace walcat
