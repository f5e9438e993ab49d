#include "walcat/plugin/spool.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::plugin {
namespace {

constexpr std::size_t step = std::size_t{256} << 10U;
/// The disk may be the output's, which needs several times the spool's size for the same changes.
constexpr std::uint64_t free_bytes_per_byte = 8;

struct Header {
  std::uint64_t place = 0;
  std::uint64_t size = 0;
};

Error spool_error(int code) {
  return os_error(
      ErrorKind::cannot_reassemble, code,
      fmt::format("could not keep an open transaction in \"{}\"", printable(scratch_folder())));
}

}  // namespace

Spool::Spool() : file_(open_scratch_file()) {
  if (!file_) throw spool_error(errno);
}

void Spool::add(std::uint64_t place, char kind, std::string_view body) {
  const auto header =
      std::bit_cast<std::array<char, sizeof(Header)>>(Header{place, body.size() + 1});
  buffer_.append(header.data(), header.size()).append(1, kind).append(body);
  if (buffer_.size() >= step) write_buffer();
}

void Spool::write_buffer() {
  struct statvfs disk{};
  if (::fstatvfs(file_.get(), &disk) != 0) throw spool_error(errno);
  if (disk.f_bavail * disk.f_frsize < size() * free_bytes_per_byte) throw spool_error(ENOSPC);
  if (!write_all(file_, buffer_)) throw spool_error(errno);
  written_ += buffer_.size();
  buffer_.clear();
}

void Spool::flush() {
  write_buffer();
  buffer_.shrink_to_fit();
}

void Spool::rewind() {
  buffer_.clear();
  is_reading_ = true;
  read_ = taken_ = 0;
}

void Spool::fill(std::size_t size) {
  if (buffer_.size() - taken_ >= size) return;
  buffer_.erase(0, std::exchange(taken_, 0));
  std::size_t filled = buffer_.size();
  buffer_.resize(std::min<std::uint64_t>(std::max(size, step), filled + (written_ - read_)));
  while (filled < buffer_.size()) {
    const ssize_t got =
        ::pread(file_.get(), &buffer_[filled], buffer_.size() - filled, static_cast<off_t>(read_));
    if (got <= 0) throw spool_error(got < 0 ? errno : EIO);
    filled += static_cast<std::size_t>(got);
    read_ += static_cast<std::size_t>(got);
  }
}

std::optional<Spool::Entry> Spool::next() {
  if (read_ == written_ && taken_ == buffer_.size()) return std::nullopt;
  Header header;
  fill(sizeof header);
  std::memcpy(&header, &buffer_[taken_], sizeof header);
  taken_ += sizeof header;
  fill(header.size);
  taken_ += header.size;
  return Entry{header.place, std::string_view{buffer_}.substr(taken_ - header.size, header.size)};
}

}  // namespace walcat::plugin
