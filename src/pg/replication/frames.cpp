#include "walcat/pg/replication/frames.hpp"

#include <endian.h>

#include <bit>
#include <cctype>
#include <cstring>

#include <fmt/core.h>

#include "walcat/base/error.hpp"

namespace walcat::pg {
namespace {

/// Sizes and offsets count the type byte. A keepalive begins with the end of WAL.
struct FrameLayout {
  std::string_view server;
  std::endian order;
  struct {
    std::size_t size, reply_requested;
  } keepalive;
  struct {
    std::size_t size, written, flushed, time, reply_requested;
  } status;
};

constexpr FrameLayout postgresql_frames{
    .server = "PostgreSQL",
    .order = std::endian::big,
    .keepalive = {.size = 18, .reply_requested = 17},
    .status = {.size = 34, .written = 1, .flushed = 9, .time = 25, .reply_requested = 33}};

// openGauss sends and expects its C structs, with their padding. The fields of the status that are
// not listed here are for standbys.
constexpr FrameLayout opengauss_frames{
    .server = "openGauss",
    .order = std::endian::little,
    .keepalive = {.size = 33, .reply_requested = 25},
    .status = {.size = 65, .written = 9, .flushed = 17, .time = 49, .reply_requested = 57}};

const FrameLayout& layout_of(Dialect dialect) {
  return dialect == Dialect::opengauss ? opengauss_frames : postgresql_frames;
}

// XLogData is the same in both dialects: start, end of WAL and time, all big-endian.
constexpr std::size_t xlog_time_offset = 17;
constexpr std::size_t xlog_header_size = 25;

constexpr std::chrono::sys_days server_epoch = std::chrono::year{2000} / 1 / 1;

std::uint64_t field(std::string_view bytes, std::size_t offset, std::endian order) {
  std::uint64_t value = 0;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return order == std::endian::big ? be64toh(value) : le64toh(value);
}

void put_field(std::string& bytes, std::size_t offset, std::endian order, std::uint64_t value) {
  value = order == std::endian::big ? htobe64(value) : htole64(value);
  std::memcpy(&bytes[offset], &value, sizeof value);
}

void require_size(std::string_view bytes, std::size_t size, std::string_view frame) {
  if (bytes.size() >= size) return;
  throw Error{ErrorKind::protocol, fmt::format("streaming header too small: {} ({} needs {} bytes)",
                                               bytes.size(), frame, size)};
}

// A longer keepalive is refused: it is in another dialect, and its position would be misread.
Keepalive parse_keepalive(std::string_view bytes, const FrameLayout& layout) {
  require_size(bytes, layout.keepalive.size, "a keepalive");
  if (bytes.size() > layout.keepalive.size) {
    throw Error{ErrorKind::protocol,
                fmt::format("streaming header too large: {} (a keepalive of {} has {} bytes)",
                            bytes.size(), layout.server, layout.keepalive.size)};
  }
  return {.wal_end = Lsn{field(bytes, 1, layout.order)},
          .reply_requested = bytes[layout.keepalive.reply_requested] != 0};
}

}  // namespace

Frame parse_frame(std::string_view bytes, Dialect dialect) {
  require_size(bytes, 1, "any frame");
  const char type = bytes.front();
  if (type == 'w') {
    require_size(bytes, xlog_header_size, "XLogData");
    const std::uint64_t time = field(bytes, xlog_time_offset, std::endian::big);
    return XLogData{.start = Lsn{field(bytes, 1, std::endian::big)},
                    .sent = ServerTime{static_cast<ServerTime::rep>(time)},
                    .payload = bytes.substr(xlog_header_size)};
  }
  if (type == 'k') return parse_keepalive(bytes, layout_of(dialect));
  const auto code = static_cast<unsigned char>(type);
  const auto shown = std::isprint(code) != 0 ? std::string{type} : fmt::format("\\x{:02X}", code);
  throw Error{ErrorKind::protocol, fmt::format("unrecognized streaming header: \"{}\"", shown)};
}

std::string encode(const StandbyStatus& status, std::chrono::system_clock::time_point now,
                   Dialect dialect) {
  const FrameLayout& layout = layout_of(dialect);
  const auto time = std::chrono::floor<ServerTime>(now - server_epoch);
  std::string bytes(layout.status.size, '\0');
  bytes.front() = 'r';
  put_field(bytes, layout.status.written, layout.order, status.written.value());
  put_field(bytes, layout.status.flushed, layout.order, status.flushed.value());
  put_field(bytes, layout.status.time, layout.order, static_cast<std::uint64_t>(time.count()));
  bytes[layout.status.reply_requested] = status.reply_requested ? 1 : 0;
  return bytes;
}

}  // namespace walcat::pg
