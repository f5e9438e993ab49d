#include "walcat/source/backfill/chunk_copier.hpp"

#include <algorithm>
#include <tuple>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::source::backfill {
namespace {

/// Reading ahead hides the wait for the stream, which on a quiet server lasts until WAL is flushed.
constexpr std::size_t most_held_batches = 8;
constexpr std::size_t most_tables_a_batch = 200;
constexpr std::uint64_t rows_of_small_table = 50'000;
/// The limit is low because each transaction that adds a moved key stores all of them again.
constexpr std::size_t most_moved_keys = 1000;

}  // namespace

void ChunkCopier::poll() {
  if (walcat::is_ready(batch_)) {
    try {
      receive(batch_.get());
    } catch (const Error&) {
      held_.pop_back();
      next_read_ = Clock::now() + timeouts::retry_pause();
      throw;
    }
  }
  next_retry_ = never;
  if (batch_.valid() || holds_enough() || !context_.unseen.is_complete() ||
      context_.copies.all().empty())
    return;
  if (Clock::now() < next_read_) {
    next_retry_ = next_read_;
  } else {
    ask();
  }
}

// Count bytes as well as batches, because a single row can be far larger than `batch_size`.
bool ChunkCopier::holds_enough() const {
  std::size_t bytes = 0;
  for (const Held& held : held_) {
    for (const auto& [name, part] : held.parts) bytes += part.chunk ? part.chunk->lines.size() : 0;
  }
  return held_.size() >= most_held_batches || bytes >= most_held_batches * batch_size;
}

Instant ChunkCopier::deadline() const { return next_retry_; }

bool ChunkCopier::is_ready() const {
  return !held_.empty() && held_.front().position && held_.front().position <= context_.position();
}

void ChunkCopier::receive(Batch batch) {
  context_.unseen.forget_visible(batch.bound.visibility);
  next_read_ = asked_at_ + context_.time_for(batch.rows_read);
  Held& held = held_.back();
  held.position = batch.bound.position;
  for (Chunk& chunk : batch.chunks) {
    Part& part = held.parts.at(chunk.name);
    if (!context_.copies.is_valid(chunk.name, part.attempt)) continue;
    TableCopy& table_copy = *context_.copies.find(chunk.name);
    table_copy.row_limit = chunk.row_limit;
    NewRows& new_rows = table_copy.new_rows;
    if (new_rows.since == 0 && context_.settings.rate != 0)
      new_rows.since = batch.bound.visibility.xmax;
    new_rows.credit -= chunk.free_rows_used;
    new_rows.are_at_cursor = chunk.is_among_new_rows;
    context_.copies.note_read(chunk.name, chunk.status, chunk.problem);
    part.keys.resize(chunk.keys_read);
    if (chunk.status == Chunk::Status::read) part.chunk = std::move(chunk);
  }
  if (std::ranges::none_of(held.parts,
                           [](const auto& named) { return named.second.chunk.has_value(); })) {
    held_.pop_back();
  } else {
    std::erase_if(held.parts, [](const auto& named) { return !named.second.chunk; });
  }
}

void ChunkCopier::ask() {
  auto delivered = context_.unseen.by_table();
  std::vector<ChunkRequest> requests;
  Held held;
  for (const Name& name : choose_tables()) {
    const TableCopy& table_copy = *context_.copies.find(name);
    std::optional<ChunkRequest> request = next_request(name, table_copy);
    if (!request) continue;
    request->awaited = context_.states.find(name)->open_writers;
    request->awaited.add({std::move(delivered[table_copy.plan->part.table->oid])});
    held.parts[name] = {
        .attempt = table_copy.attempt, .plan = table_copy.plan, .keys = request->keys};
    requests.push_back(*std::move(request));
    if (requests.size() == most_tables_a_batch) break;
  }
  if (requests.empty()) return;
  held_.push_back(std::move(held));
  asked_at_ = Clock::now();
  batch_ = reading_.worker.submit([&reading = reading_, requests = std::move(requests),
                                   rows = context_.rows_a_read(),
                                   settings = context_.settings.scope.set_up(lock_timeout),
                                   passed = context_.position_to_pass()](pg::QueryWorker&) {
    return read_batch(reading, requests, rows, settings, passed);
  });
}

// Tables go in the order of their tickets. Among those without a ticket, small tables come first,
// then tables whose copy has begun, and then large ones.
std::vector<Name> ChunkCopier::choose_tables() {
  enum class Rank : std::uint8_t { small, begun, large };
  using Candidate = std::tuple<std::uint64_t, Rank, const Name&>;
  std::set<Candidate> first;
  const Instant now = Clock::now();
  for (const auto& [name, table_copy] : context_.copies.all()) {
    if (!table_copy.plan || table_copy.method != TableCopy::Method::chunks) continue;
    if (table_copy.retry_at > now) {
      next_retry_ = std::min(next_retry_, table_copy.retry_at);
      continue;
    }
    const TableState& state = *context_.states.find(name);
    const Rank by_size = state.estimated_rows < rows_of_small_table ? Rank::small : Rank::large;
    const bool is_begun = state.copy || table_copy.row_limit != 0;
    first.emplace(table_copy.ticket, is_begun ? Rank::begun : by_size, name);
    if (first.size() > most_tables_a_batch * (most_held_batches + 1))
      first.erase(std::prev(first.end()));
  }
  std::vector<Name> names;
  names.reserve(first.size());
  for (const auto& [ticket, rank, name] : first) names.push_back(name);
  return names;
}

std::optional<ChunkRequest> ChunkCopier::next_request(const Name& name,
                                                      const TableCopy& table_copy) const {
  const NewRows& new_rows = table_copy.new_rows;
  ChunkRequest request{.name = name,
                       .plan = table_copy.plan,
                       .row_limit = table_copy.row_limit,
                       .new_since = new_rows.since,
                       .free_rows = new_rows.are_at_cursor ? new_rows.credit : 0};
  std::set<Key> keys;
  if (const auto& copy = context_.states.find(name)->copy) {
    request.cursor = copy->cursor;
    keys = copy->moved;
  }
  bool is_held = false;
  for (const Held& held : held_) {
    const auto part = held.parts.find(name);
    if (part == held.parts.end() || part->second.attempt != table_copy.attempt) continue;
    if (const auto& chunk = part->second.chunk) request.cursor = chunk->cursor;
    for (const Key& key : part->second.keys) keys.erase(key);
    is_held = true;
  }
  if (is_held && request.cursor.is_at_end && keys.empty()) return std::nullopt;
  request.keys.assign(keys.begin(), keys.end());
  return request;
}

void ChunkCopier::write(LineWriter& writer) {
  Held held = std::move(held_.front());
  held_.pop_front();
  for (auto& [name, part] : held.parts) {
    if (context_.copies.is_valid(name, part.attempt)) write(name, part, writer);
  }
}

void ChunkCopier::write(const Name& name, Part& part, LineWriter& writer) {
  TableState& state = context_.states.edit(name);
  if (!state.due.empty()) {
    writer.add_begin(name, part.plan->part.table);
    // The consumer clears the table at this begin, and so loses the streamed rows that the overlay
    // assumes it has. The chunk has to be read again.
    if (!part.overlay.empty()) {
      context_.copies.invalidate(*context_.copies.find(name));
      return;
    }
  }
  if (!state.copy || !part.chunk) return;
  state.copy->cursor = part.chunk->cursor;
  state.copy->order = part.plan->order;
  for (const Key& key : part.keys) state.copy->moved.erase(key);
  const bool is_last = state.copy->cursor.is_at_end && state.copy->moved.empty();
  if (is_last) context_.copies.remove(name);
  writer.add_rows({.name = name,
                   .table = part.plan->part.table,
                   .lines = std::move(part.chunk->lines),
                   .overlay = std::move(part.overlay),
                   .are_last = is_last});
}

void ChunkCopier::note_change(const Name& name, TableCopy& table_copy,
                              const change::Change& change) {
  if (change.op == change::Op::insert) ++table_copy.new_rows.credit;
  for (Held& held : held_) {
    const auto part = held.parts.find(name);
    if (part == held.parts.end() || part->second.attempt != table_copy.attempt) continue;
    auto& [attempt, plan, keys, overlay, chunk] = part->second;
    const bool has_key = !plan->key.empty();
    if (chunk && overlay.has_too_many_keys()) overlay.keep_only(chunk->lines, *plan->part.table);
    if (has_key && overlay.add(change)) continue;
    if (!has_key) table_copy.method = TableCopy::Method::slot;
    context_.copies.invalidate(table_copy);
  }
}

void ChunkCopier::note_move(const Name& name, const std::optional<Key>& from,
                            const std::optional<Key>& to) {
  std::optional<CopyProgress>& copy = context_.states.edit(name).copy;
  if (!context_.settings.rereads_moved_rows) {
    // The consumer copies the values from the row's old key. Once the cursor is at the end, the
    // consumer lacks them only for the rows in `moved`.
    if (!copy || (from && copy->cursor.is_at_end && !copy->moved.contains(*from))) return;
  } else if (!copy) {
    copy = {.reason = copy_reason::moved, .cursor = {.is_at_end = true}};
    context_.copies.ask_for_plan(name);
  }
  if (!to || copy->moved.size() >= most_moved_keys) {
    log::info("reading table {} from its start, because many keys have changed", quoted(name));
    *copy = {.reason = copy->reason, .rows = copy->rows};
    if (TableCopy* const table_copy = context_.copies.find(name))
      context_.copies.invalidate(*table_copy);
    return;
  }
  copy->moved.insert(*to);
  for (Held& held : held_) {
    if (const auto part = held.parts.find(name); part != held.parts.end())
      std::ranges::replace(part->second.keys, *to, Key{});
  }
}

}  // namespace walcat::source::backfill
