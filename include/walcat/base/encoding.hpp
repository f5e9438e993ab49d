#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace walcat {

/// Such a text is the same in all of the server's encodings.
bool is_ascii(std::string_view text);

/// Whether the conversion of `bytes` to `text` has had to replace any of them.
bool is_lossy(std::string_view text, std::string_view bytes);

/// A database's encoding. In all of them a byte below 128 is always that ASCII character, so text
/// can be parsed before it is converted. Any number of threads may use one.
class Encoding {
 public:
  struct Converted {
    std::string_view text;
    /// An invalid byte, or a character that Unicode lacks, has become U+FFFD.
    bool is_lossy = false;
  };

  /// `name` is the server's. SQL_ASCII and MULE_INTERNAL are read as UTF-8.
  explicit Encoding(std::string_view name = "UTF8");

  /// The text is `bytes` itself if they are that already, and otherwise lies in `buffer`.
  Converted to_utf8(std::string_view bytes, std::string& buffer) const;
  std::string to_utf8(std::string_view bytes) const;
  /// A character that the encoding lacks becomes question marks.
  std::string from_utf8(std::string_view text) const;
  /// Whether other bytes have the same text. The EUC encodings have some characters twice.
  bool is_second_spelling(std::string_view bytes, std::string_view text) const {
    return euc_shift_2_size_ != 0 && from_utf8(text) != bytes;
  }

 private:
  /// How many bytes to pass over where `text` cannot be converted.
  std::size_t unconvertible_size(std::string_view text) const;

  /// Empty for UTF-8.
  std::string iconv_name_;
  /// iconv() would join a letter and its accent, which the server does not.
  bool byte_by_byte_ = false;
  /// In the EUC encodings, the size of a character that begins with 0x8E; 0 in the others.
  std::size_t euc_shift_2_size_ = 0;
};

}  // namespace walcat
