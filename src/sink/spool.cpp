#include "walcat/sink/spool.hpp"

#include <unistd.h>

#include <array>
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

struct Head {
  bool unfinished;
  bool labelled;
  bool is_row;
};

constexpr std::array label_texts{&Label::schema, &Label::table, &Label::op, &Label::key,
                                 &Label::retired_key};

template <typename Value>
void put(std::string& block, const Value& value) {
  block.resize(block.size() + sizeof value);
  std::memcpy(&block[block.size() - sizeof value], &value, sizeof value);
}

void put_text(std::string& block, std::string_view text, std::string_view more = {}) {
  put(block, text.size() + more.size());
  block.append(text).append(more);
}

template <typename Value>
Value take(std::string_view& rest) {
  Value value{};
  std::memcpy(&value, std::to_address(rest.begin()), sizeof value);
  rest.remove_prefix(sizeof value);
  return value;
}

std::string_view take_text(std::string_view& rest) {
  const auto size = take<std::size_t>(rest);
  return std::exchange(rest, rest.substr(size)).substr(0, size);
}

}  // namespace

void Spool::push(const Record& record) {
  const Label* const label = record.label;
  put(block_, Head{record.unfinished, label != nullptr, label != nullptr && label->is_row});
  put_text(block_, record.bytes, record.more);
  if (label != nullptr) {
    for (const auto text : label_texts) put_text(block_, label->*text);
    put(block_, label->lsn.value());
    put(block_, label->seq);
  }
  if (block_.size() >= block_size) spill();
}

std::optional<Record> Spool::pop() {
  if (!std::exchange(emptying_, true) && file_) {
    if (!block_.empty()) spill();
    require(std::fseek(file_.get(), 0, SEEK_SET) == 0);
  }
  if (read_ == block_.size() && !refill()) return std::nullopt;
  std::string_view rest = std::string_view{block_}.substr(read_);
  const auto head = take<Head>(rest);
  Record record{.bytes = take_text(rest), .unfinished = head.unfinished};
  if (head.labelled) {
    for (const auto text : label_texts) label_.*text = take_text(rest);
    label_.lsn = Lsn{take<std::uint64_t>(rest)};
    label_.seq = take<std::uint64_t>(rest);
    label_.is_row = head.is_row;
    record.label = &label_;
  }
  read_ = block_.size() - rest.size();
  return record;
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
