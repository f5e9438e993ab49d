#include "walcat/sink/spool.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "walcat/base/error.hpp"

namespace walcat::sink {
namespace {

constexpr std::size_t block_size = std::size_t{1} << 20U;

void require(bool succeeded) {
  if (succeeded) return;
  throw Error{
      ErrorKind::refused,
      os_error(ErrorKind::refused, errno, "could not keep a transaction in a temporary file")
          .what(),
      "Set TMPDIR to a folder with room for it, or leave out include-lsn."};
}

std::FILE* open_nameless() {
  const char* const folder = std::getenv("TMPDIR");
  std::string path = std::string{folder != nullptr ? folder : "/tmp"} + "/walcat.XXXXXX";
  const int fd = ::mkstemp(path.data());
  require(fd >= 0 && ::unlink(path.c_str()) == 0);
  std::FILE* const file = ::fdopen(fd, "w+");
  require(file != nullptr);
  return file;
}

}  // namespace

void Spool::push(const Record& record) {
  const std::size_t size = record.bytes.size() + record.more.size();
  block_.resize(block_.size() + sizeof size);
  std::memcpy(&block_[block_.size() - sizeof size], &size, sizeof size);
  block_.append(1, record.unfinished ? '+' : '.').append(record.bytes).append(record.more);
  if (block_.size() >= block_size) spill();
}

std::optional<Record> Spool::pop() {
  if (!std::exchange(emptying_, true) && file_) {
    if (!block_.empty()) spill();
    require(std::fseek(file_.get(), 0, SEEK_SET) == 0);
  }
  if (read_ == block_.size() && !refill()) return std::nullopt;
  std::size_t size = 0;
  std::memcpy(&size, &block_[read_], sizeof size);
  const std::size_t start = read_ + sizeof size + 1;
  read_ = start + size;
  return Record{.bytes = std::string_view{block_}.substr(start, size),
                .unfinished = block_[start - 1] == '+'};
}

void Spool::spill() {
  if (!file_) file_.reset(open_nameless());
  const std::size_t size = block_.size();
  require(std::fwrite(&size, sizeof size, 1, file_.get()) == 1 &&
          std::fwrite(block_.data(), size, 1, file_.get()) == 1);
  block_.clear();
}

bool Spool::refill() {
  std::size_t size = 0;
  if (!file_ || std::fread(&size, sizeof size, 1, file_.get()) != 1) {
    require(!file_ || std::ferror(file_.get()) == 0);
    return false;
  }
  block_.resize(size);
  require(std::fread(block_.data(), size, 1, file_.get()) == 1);
  read_ = 0;
  return true;
}

}  // namespace walcat::sink
