#include "walcat/sink/spool.hpp"

#include <unistd.h>

#include <cassert>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <fmt/core.h>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/error.hpp"

namespace walcat::sink {
namespace {

constexpr std::size_t block_size = std::size_t{1} << 20U;

struct Flags {
  bool unfinished;
  bool has_envelope;
};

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

// The bindings here and below name every member, so that a new one cannot be forgotten.
void put_envelope(std::string& block, const Envelope& envelope) {
  const auto& [schema, table, topic, key, ordered_by_key, broadcast, tombstone, headers, lsn,
               large_row] = envelope;
  for (const std::string_view text : {schema, table, topic, key, large_row}) put_text(block, text);
  for (const bool flag : {ordered_by_key, broadcast, tombstone}) put(block, flag);
  put(block, headers.size());
  for (const auto& [name, value] : headers) {
    put_text(block, name);
    put_text(block, value);
  }
  put(block, lsn.value());
}

Envelope take_envelope(std::string_view& rest, std::vector<Header>& header_storage) {
  Envelope envelope;
  auto& [schema, table, topic, key, ordered_by_key, broadcast, tombstone, headers, lsn, large_row] =
      envelope;
  for (std::string_view* const text : {&schema, &table, &topic, &key, &large_row})
    *text = take_text(rest);
  for (bool* const flag : {&ordered_by_key, &broadcast, &tombstone}) *flag = take<bool>(rest);
  header_storage.resize(take<std::size_t>(rest));
  for (Header& header : header_storage) header = {take_text(rest), take_text(rest)};
  headers = header_storage;
  lsn = Lsn{take<std::uint64_t>(rest)};
  return envelope;
}

}  // namespace

void Spool::push(const Record& record) {
  assert(!emptying_);
  put(block_, Flags{record.unfinished, record.envelope != nullptr});
  put_text(block_, record.bytes, record.more);
  if (record.envelope != nullptr) put_envelope(block_, *record.envelope);
  if (block_.size() >= block_size) spill();
}

std::optional<Record> Spool::pop() {
  if (!std::exchange(emptying_, true) && file_) {
    if (!block_.empty()) spill();
    require(std::fseek(file_.get(), 0, SEEK_SET) == 0);
  }
  if (read_ == block_.size() && !refill()) return std::nullopt;
  std::string_view rest = std::string_view{block_}.substr(read_);
  const auto flags = take<Flags>(rest);
  Record record{.bytes = take_text(rest), .unfinished = flags.unfinished};
  if (flags.has_envelope) {
    envelope_ = take_envelope(rest, headers_);
    record.envelope = &envelope_;
  }
  read_ = block_.size() - rest.size();
  return record;
}

void Spool::require(bool succeeded) const {
  if (succeeded) return;
  const int code = errno;
  throw os_error(ErrorKind::refused, code, "could not keep a transaction in a temporary file",
                 fmt::format("Set TMPDIR to a folder with room for it, or leave out {}.", cause_));
}

void Spool::open_file() {
  Descriptor scratch = open_scratch_file();
  require(static_cast<bool>(scratch));
  // NOLINTBEGIN(clang-analyzer-unix.Stream): file_ closes it
  file_.reset(::fdopen(scratch.release(), "w+"));
  require(file_ != nullptr);
  // NOLINTEND(clang-analyzer-unix.Stream)
}

void Spool::spill() {
  if (!file_) open_file();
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
