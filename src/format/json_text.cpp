#include "walcat/format/json_text.hpp"

#include <openssl/evp.h>

#include <cassert>
#include <cstring>
#include <optional>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace walcat::format {
namespace {

using Word = std::uint64_t;

/// A character from U+10000 on begins with such a byte.
constexpr unsigned char first_of_four_bytes = 0xF0;

/// Whether none of the eight bytes at `start` needs an escape. They are tested at once: subtracting
/// n from a byte below n sets its top bit, which was clear.
template <bool with_surrogates>
bool is_plain_word(std::string_view text, std::size_t start) {
  constexpr Word ones = 0x0101'0101'0101'0101;
  Word word = 0;
  std::memcpy(&word, &text[start], sizeof word);
  const auto below = [](Word bytes, Word n) { return (bytes - (n * ones)) & ~bytes; };
  Word found = below(word, 0x20) | below(word ^ (Word{'"'} * ones), 1) |
               below(word ^ (Word{'\\'} * ones), 1);
  if (with_surrogates) found |= below(~word, 0x100 - first_of_four_bytes);
  return (found & (0x80 * ones)) == 0;
}

/// How many bytes at the start need no escape.
template <bool with_surrogates>
std::size_t plain_size(std::string_view text) {
  std::size_t size = 0;
  while (size + sizeof(Word) <= text.size() && is_plain_word<with_surrogates>(text, size))
    size += sizeof(Word);
  // The last word overlaps the one before it.
  const bool has_rest = size > 0 && size < text.size() && text.size() - size < sizeof(Word);
  if (has_rest && is_plain_word<with_surrogates>(text, text.size() - sizeof(Word)))
    return text.size();
  const auto is_plain = [](unsigned char c) {
    return c >= 0x20 && c != '"' && c != '\\' && (!with_surrogates || c < first_of_four_bytes);
  };
  while (size < text.size() && is_plain(static_cast<unsigned char>(text[size]))) ++size;
  return size;
}

/// Escapes the character that the text begins with, and returns its size.
std::size_t append_escape(std::string& out, std::string_view text, Escapes escapes) {
  constexpr std::string_view characters = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  std::uint32_t code = static_cast<unsigned char>(text.front());
  if (code >= first_of_four_bytes) {
    const std::string_view rest = text.substr(1, 3);
    assert(rest.size() == 3);  // All text is valid UTF-8.
    code &= 0x07U;
    for (const char byte : rest) code = (code << 6U) | (static_cast<unsigned char>(byte) & 0x3FU);
    code -= 0x10000;
    out += fmt::format("\\u{:04X}\\u{:04X}", 0xD800U | (code >> 10U), 0xDC00U | (code & 0x3FFU));
    return 1 + rest.size();
  }
  if (code < 0x20 && escapes == Escapes::connect_header) {
    out += text.front();
  } else if (const auto index = characters.find(text.front()); index != std::string_view::npos) {
    out.append({'\\', letters[index]});
  } else {
    out += escapes == Escapes::postgresql ? fmt::format("\\u{:04x}", code)
                                          : fmt::format("\\u{:04X}", code);
  }
  return 1;
}

/// Leaves out the white space of JSON that comes in parts.
class Compactor {
 public:
  void append(std::string& out, std::string_view json) {
    std::size_t begin = 0;
    for (std::size_t at = 0; at < json.size(); ++at) {
      const char c = json[at];
      if (c == '"' && !escaped_) in_string_ = !in_string_;
      escaped_ = c == '\\' && !escaped_;
      if (in_string_ || static_cast<unsigned char>(c) > ' ') continue;
      out.append(json, begin, at - begin);
      begin = at + 1;
    }
    out.append(json, begin);
  }

 private:
  bool in_string_ = false;
  bool escaped_ = false;
};

class LinePieces {
 public:
  LinePieces(const Record& line, LongValues long_values)
      : line_(line.bytes), unfinished_(line.unfinished), values_(std::move(long_values)) {}

  std::optional<Record> operator()() {
    if (next_value_ > values_.size()) return std::nullopt;
    const bool is_last = next_value_ == values_.size();
    const std::size_t end = is_last ? line_.size() : values_[next_value_].at;
    assert(written_ <= end && end <= line_.size());
    piece_.assign(line_, written_, end - written_);
    written_ = end;
    if (is_last || take_from(values_[next_value_])) ++next_value_;
    return Record{.bytes = piece_, .unfinished = !is_last || unfinished_};
  }

 private:
  /// Moves the next part of the value into the piece. Returns whether the value is used up.
  bool take_from(LongValue& value) {
    constexpr std::size_t piece_size = std::size_t{512} << 10U;
    const std::string_view part = value.text.substr(0, piece_size);
    value.is_json ? compactor_.append(piece_, part) : append_escaped(piece_, part);
    value.text.remove_prefix(part.size());
    return value.text.empty();
  }

  std::string line_;
  bool unfinished_;
  LongValues values_;

  std::size_t written_ = 0;  ///< Of the line.
  std::size_t next_value_ = 0;
  Compactor compactor_;
  std::string piece_;
};

}  // namespace

void append_string(std::string& out, std::string_view text, Escapes escapes) {
  append_escaped(out += '"', text, escapes);
  out += '"';
}

void append_escaped(std::string& out, std::string_view text, Escapes escapes) {
  for (;;) {
    const std::size_t size =
        escapes == Escapes::connect ? plain_size<true>(text) : plain_size<false>(text);
    out.append(text.substr(0, size));
    if (size == text.size()) break;
    text.remove_prefix(size + append_escape(out, text.substr(size), escapes));
  }
}

std::string json_string(std::string_view text, Escapes escapes) {
  std::string quoted;
  append_string(quoted, text, escapes);
  return quoted;
}

void append_hstore(std::string& out, const value::Hstore& pairs, Escapes escapes) {
  const std::size_t start = out.size();
  for (const auto& [key, value] : pairs) {
    append_string(out += ',', key, escapes);
    out.append(":").append(value ? json_string(*value, escapes) : "null");
  }
  enclose(out, start, "{}");
}

void append_base64_string(std::string& out, std::string_view bytes) {
  out += '"';
  const std::size_t begin = out.size();
  out.resize(begin + ((bytes.size() + 2) / 3 * 4) + 1);  // OpenSSL adds a NUL.
  // NOLINTBEGIN(cppcoreguidelines-pro-type-reinterpret-cast): OpenSSL's bytes are unsigned
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(&out[begin]),
                  reinterpret_cast<const unsigned char*>(std::to_address(bytes.begin())),
                  static_cast<int>(bytes.size()));  // A value has at most 1 GB.
  // NOLINTEND(cppcoreguidelines-pro-type-reinterpret-cast)
  out.back() = '"';
}

bool is_json(std::string_view text) {
  // nlohmann::json refuses numbers that overflow a double, so cut each run of digits to two.
  std::string copy;
  bool in_string = false;
  bool escaped = false;
  int digits = 0;
  for (const char c : text) {
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = c == '\\' && !escaped;
    digits = !in_string && c >= '0' && c <= '9' ? digits + 1 : 0;
    if (digits <= 2) copy += c;
  }
  return nlohmann::json::accept(copy);
}

void append_string(std::string& out, std::string_view text, LongValues* long_values) {
  if (long_values == nullptr || text.size() < LongValue::least_size) {
    append_string(out, text);
    return;
  }
  long_values->push_back({out.size() + 1, text});
  out += R"("")";
}

void append_json(std::string& out, std::string_view json, LongValues* long_values) {
  if (long_values == nullptr || json.size() < LongValue::least_size) {
    Compactor{}.append(out, json);
  } else {
    long_values->push_back({out.size(), json, /*is_json=*/true});
  }
}

Pieces pieces_of(const Record& line, LongValues long_values) {
  return LinePieces{line, std::move(long_values)};
}

}  // namespace walcat::format
