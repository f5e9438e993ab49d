#include "walcat/format/long_values.hpp"

#include <cassert>
#include <optional>
#include <utility>

#include "walcat/format/json_text.hpp"

namespace walcat::format {
namespace {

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
  /// Returns whether that was all of it.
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
