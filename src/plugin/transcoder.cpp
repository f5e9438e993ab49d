#include "walcat/plugin/transcoder.hpp"

#include <cassert>

namespace walcat::plugin {

// Even a UTF8 database can send invalid bytes, as the type "char" does before server 15.
void Transcoder::convert(change::Row& row) {
  for (change::Cell& cell : row) {
    assert(cell.state == change::Cell::State::present || cell.bytes.empty());
    cell.text = cell.bytes;
    if (is_ascii(cell.bytes)) continue;
    const auto [text, is_lossy] = convert(cell.bytes);
    cell.text = text;
    cell.is_lossy =
        is_lossy || (cell.column->in_key && encoding_.is_second_spelling(cell.bytes, text));
  }
}

void Transcoder::convert(change::Message& message) {
  const std::string_view before_nul = message.content.substr(0, message.content.find('\0'));
  const auto [text, is_lossy] = convert(before_nul);
  message.prefix = convert(message.prefix_bytes).text;
  message.text = text;
  message.is_text = !is_lossy && before_nul.size() == message.content.size();
}

Encoding::Converted Transcoder::convert(std::string_view bytes) {
  std::string buffer;
  Encoding::Converted converted = encoding_.to_utf8(bytes, buffer);
  if (!buffer.empty()) converted.text = copies_.emplace_front(std::move(buffer));
  return converted;
}

}  // namespace walcat::plugin
