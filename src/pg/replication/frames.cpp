#include "walcat/pg/replication/frames.hpp"

#include <endian.h>

#include <cctype>
#include <cstring>

#include <fmt/core.h>

#include "walcat/base/big_endian.hpp"
#include "walcat/base/error.hpp"

namespace walcat::pg {
namespace {

// After the type byte: XLogData has start, end of WAL and time; a keepalive has end of WAL, time
// and a flag; a status has written, flushed, applied, time and a flag.
constexpr std::size_t field_offset(std::size_t index) { return 1 + (8 * index); }
constexpr std::size_t xlog_header_size = field_offset(3);
constexpr std::size_t keepalive_size = field_offset(2) + 1;

constexpr std::chrono::sys_days server_epoch = std::chrono::year{2000} / 1 / 1;

std::uint64_t field(std::string_view bytes, std::size_t index) {
  return big_endian<std::uint64_t>(bytes.substr(field_offset(index)));
}

void require_size(std::string_view bytes, std::size_t size, std::string_view frame) {
  if (bytes.size() >= size) return;
  throw Error{ErrorKind::protocol, fmt::format("streaming header too small: {} ({} needs {} bytes)",
                                               bytes.size(), frame, size)};
}

}  // namespace

Frame parse_frame(std::string_view bytes) {
  require_size(bytes, 1, "any frame");
  const char type = bytes.front();
  if (type == 'w') {
    require_size(bytes, xlog_header_size, "XLogData");
    return XLogData{.start = Lsn{field(bytes, 0)},
                    .sent = ServerTime{static_cast<ServerTime::rep>(field(bytes, 2))},
                    .payload = bytes.substr(xlog_header_size)};
  }
  if (type == 'k') {
    require_size(bytes, keepalive_size, "a keepalive");
    return Keepalive{.wal_end = Lsn{field(bytes, 0)},
                     .reply_requested = bytes[field_offset(2)] != 0};
  }
  const auto code = static_cast<unsigned char>(type);
  const auto shown = std::isprint(code) != 0 ? std::string{type} : fmt::format("\\x{:02X}", code);
  throw Error{ErrorKind::protocol, fmt::format("unrecognized streaming header: \"{}\"", shown)};
}

std::array<char, 34> encode(const StandbyStatus& status,
                            std::chrono::system_clock::time_point now) {
  const auto time = std::chrono::floor<ServerTime>(now - server_epoch);
  const std::array<std::uint64_t, 4> fields{htobe64(status.written.value()),
                                            htobe64(status.flushed.value()), 0,
                                            htobe64(static_cast<std::uint64_t>(time.count()))};
  std::array<char, 34> bytes{'r'};
  std::memcpy(&bytes[field_offset(0)], fields.data(), sizeof fields);
  bytes.back() = status.reply_requested ? 1 : 0;
  return bytes;
}

}  // namespace walcat::pg
