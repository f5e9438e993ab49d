#include "walcat/sink/record_assembler.hpp"

#include <cassert>
#include <utility>

namespace walcat::sink {
namespace {

constexpr std::size_t longest_joined = std::size_t{512} << 10U;

}  // namespace

void RecordAssembler::write(const Record& record) {
  finish_pieces();
  ++totals_.offered;
  spool_ ? spool_->push(record) : join(record);
}

void RecordAssembler::write_pieces(const Pieces& pieces) {
  if (spool_) {
    RecordWriter::write_pieces(pieces);
    return;
  }
  finish_pieces();
  ++totals_.offered;
  pieces_ = pieces;
  catch_up();
}

void RecordAssembler::finish_pieces() {
  while (pieces_) pass_on_piece();
}

void RecordAssembler::pass_on_piece() {
  if (const auto piece = pieces_()) {
    join(*piece);
  } else {
    pieces_ = nullptr;
  }
}

void RecordAssembler::release(const Record& first) {
  assert(spool_ && !releasing_);
  join(first);
  releasing_ = true;
  catch_up();
}

void RecordAssembler::catch_up() {
  while (pieces_ && !sink_.full()) pass_on_piece();
  while (releasing_ && spool_ && !sink_.full()) {
    if (const auto record = spool_->pop()) {
      join(*record);
    } else {
      spool_.reset();
      releasing_ = false;
    }
  }
}

bool RecordAssembler::discard() {
  pieces_ = nullptr;
  spool_.reset();
  releasing_ = false;
  line_.clear();
  return std::exchange(mid_line_, false);
}

void RecordAssembler::join(const Record& record) {
  if (line_.empty() && !record.unfinished) {
    pass_on(record);
  } else {
    line_.append(record.bytes).append(record.more);
    if (record.unfinished && line_.size() < longest_joined) return;
    pass_on({.bytes = line_, .unfinished = record.unfinished});
    line_.clear();
  }
}

void RecordAssembler::pass_on(const Record& record) {
  const bool is_tombstone = record.envelope != nullptr && record.envelope->tombstone;
  const bool has_newline = !record.unfinished && !is_tombstone;
  totals_.bytes += record.bytes.size() + record.more.size() + (has_newline ? 1 : 0);
  ++totals_.passed;
  mid_line_ = record.unfinished;
  sink_.write(record);
}

}  // namespace walcat::sink
