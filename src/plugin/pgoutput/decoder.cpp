#include "walcat/plugin/pgoutput/decoder.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include <fmt/core.h>

#include "walcat/base/big_endian.hpp"
#include "walcat/base/error.hpp"
#include "walcat/plugin/pgoutput/fields.hpp"
#include "walcat/plugin/table_cache.hpp"
#include "walcat/plugin/transcoder.hpp"

namespace walcat::plugin::pgoutput {
namespace {

using namespace change;

class Decoder final : public MessageHandler {
 public:
  Decoder(Listener& listener, const Encoding& encoding) : listener_(listener), text_(encoding) {}

  void take(Lsn lsn, std::string_view message) override {
    tables_.trim();
    text_.release();
    Fields fields{message};
    switch (const char kind = fields.letter()) {
      case 'I':
        row(Op::insert, lsn, fields);
        break;
      case 'U':
        row(Op::update, lsn, fields);
        break;
      case 'D':
        row(Op::remove, lsn, fields);
        break;
      case 'B':
        begin(fields);
        break;
      case 'C':
        commit(fields);
        break;
      case 'T':
        truncate(lsn, fields);
        break;
      case 'M':
        logical_message(fields);
        break;
      case 'O':
        origin(fields);
        break;
      case 'R':
        relation(message);
        break;
      case 'Y':
        type(fields);
        break;
      case 'A':
        break;  // Stream Abort, of a transaction that was never sent.
      default:
        throw malformed(fmt::format("unknown kind {:#04x}", static_cast<unsigned char>(kind)));
    }
  }

 private:
  void begin(Fields& fields) {
    Transaction transaction{.commit_lsn = fields.lsn(), .time = fields.time()};
    transaction.xid = fields.number<std::uint32_t>();
    fields.require_end();
    listener_.begin(transaction);
  }

  void commit(Fields& fields) {
    fields.letter();  // Flags.
    fields.lsn();     // The commit's LSN. Begin has already given that, and the time.
    const Lsn end = fields.lsn();
    fields.time();
    fields.require_end();
    forget_dropped_tables(end);
    listener_.commit(end);
    just_described_ = {};
  }

  void forget_dropped_tables(Lsn position) {
    if (!dropped_ && descriptions_.size() >= next_search_) {
      std::vector<Oid> tables;
      tables.reserve(descriptions_.size());
      for (const auto& [oid, description] : descriptions_) tables.push_back(oid);
      dropped_ = listener_.find_dropped(tables);
    }
    if (!dropped_ || position < dropped_->position) return;
    for (const Oid oid : dropped_->tables) descriptions_.erase(oid);
    dropped_.reset();
    next_search_ = std::max(first_search, 2 * descriptions_.size());
  }

  void origin(Fields& fields) {
    fields.lsn();
    const std::string_view name = fields.string();
    fields.require_end();
    listener_.origin(text_.encoding().to_utf8(name));
  }

  // For a domain the server names the type that it is finally based on.
  void type(Fields& fields) {
    const auto oid = fields.number<Oid>();
    base_types_[oid] = to_utf8(fields.name(), text_.encoding());
    fields.require_end();
  }

  void relation(std::string_view message) {
    const Described table{described_by(message)};
    const Oid oid = table.table->oid;
    descriptions_[oid] = message;
    just_described_ = {just_described_.second, oid};
    tables_.get(oid, [&] { return Described{table}; }) = table;
  }

  Table described_by(std::string_view message) {
    Fields fields{message.substr(1)};
    Table table{.oid = fields.number<Oid>()};
    table.name_bytes = fields.name();
    table.name = to_utf8(table.name_bytes, text_.encoding());
    const char identity = fields.letter();
    table.full_identity = identity == 'f';
    table.default_identity = identity == 'd';
    table.logs_whole_rows = table.full_identity;
    const auto count = fields.number<std::uint16_t>();
    table.columns.reserve(std::min<std::size_t>(count, message.size()));
    for (std::size_t index = 0; index < count; ++index) {
      table.columns.push_back(column(index, fields));
    }
    fields.require_end();
    return table;
  }

  Column column(std::size_t index, Fields& fields) const {
    Column column{.index = index, .in_identity = (fields.number<std::uint8_t>() & 1U) != 0};
    column.name_bytes = fields.string();
    column.name = text_.encoding().to_utf8(column.name_bytes);
    column.type_oid = fields.number<Oid>();
    column.type_modifier = static_cast<std::int32_t>(fields.number<std::uint32_t>());
    if (const auto base = base_types_.find(column.type_oid); base == base_types_.end()) {
      column.type = value::type_by_oid(column.type_oid);
    } else {
      column.base_type = base->second;
      if (base->second.schema == "pg_catalog")
        column.type = value::type_by_catalog_name(base->second.name);
    }
    return column;
  }

  Described& described(Oid oid) {
    return tables_.get(oid, [&] {
      const auto found = descriptions_.find(oid);
      if (found == descriptions_.end())
        throw malformed(fmt::format("relation {} was not described", oid));
      return Described{described_by(found->second)};
    });
  }

  void row(Op op, Lsn lsn, Fields& fields) {
    const auto oid = fields.number<Oid>();
    // For a change that is published through its partition root, the server describes the root and
    // then the partition. The change itself names only the root.
    const auto [before_last, last] = just_described_;
    const Table* const partition =
        before_last == oid && last != oid ? described(last).table.get() : nullptr;
    const Table& changed = listener_.table_for(op, lsn, described(oid), partition);
    Change change{
        .op = op, .table = &changed, .lsn = lsn, .partition = partition != nullptr ? last : 0};
    char part = fields.letter();
    if (op != Op::insert && (part == 'K' || part == 'O')) {
      change.old_row = read_row(fields, changed, old_row_);
      // A key comes as a whole row, with nulls for the other columns.
      if (!changed.logs_whole_rows)
        std::erase_if(old_row_, [](const Cell& cell) { return cell.state == Cell::State::null; });
      part = op == Op::update ? fields.letter() : 'N';
    }
    if (part != 'N' || (op == Op::remove && change.old_row == nullptr)) {
      throw malformed(fmt::format("a row is missing from this {}", name_of(op)));
    }
    if (op != Op::remove) change.new_row = read_row(fields, changed, new_row_);
    fields.require_end();
    listener_.change(change);
    just_described_ = {};
  }

  Row* read_row(Fields& fields, const Table& table, Row& row) {
    if (const auto count = fields.number<std::uint16_t>(); count != table.columns.size()) {
      throw malformed(fmt::format("expected {} columns, got {}", table.columns.size(), count));
    }
    row.clear();
    for (const Column& column : table.columns) {
      const char kind = fields.letter();
      if (kind == 't') {
        row.push_back({.column = &column, .bytes = fields.counted()});
      } else if (kind == 'n' || kind == 'u') {
        row.push_back({&column, kind == 'n' ? Cell::State::null : Cell::State::unchanged});
      } else {
        throw malformed(
            fmt::format("unknown kind of value {:#04x}", static_cast<unsigned char>(kind)));
      }
    }
    text_.convert(row);
    return &row;
  }

  void truncate(Lsn lsn, Fields& fields) {
    const auto count = fields.number<std::uint32_t>();
    const auto flags = fields.number<std::uint8_t>();
    std::vector<const Table*> tables;
    while (tables.size() < count) {
      Described& table = described(fields.number<Oid>());
      tables.push_back(&listener_.table_for(Op::truncate, lsn, table, nullptr));
    }
    fields.require_end();
    listener_.truncate(tables, {.op = Op::truncate,
                                .lsn = lsn,
                                .cascades = (flags & 1U) != 0,
                                .restarts_identity = (flags & 2U) != 0});
    just_described_ = {};
  }

  void logical_message(Fields& fields) {
    Message message{.transactional = (fields.number<std::uint8_t>() & 1U) != 0,
                    .lsn = fields.lsn(),
                    .prefix_bytes = fields.string(),
                    .content = fields.counted()};
    fields.require_end();
    text_.convert(message);
    listener_.message(message);
  }

  static constexpr std::size_t first_search = 2000;

  Listener& listener_;
  Transcoder text_;
  /// The last two tables that were described since the last change.
  std::pair<Oid, Oid> just_described_;
  /// The server does not repeat a Relation message, so it is kept for as long as its table exists.
  std::unordered_map<Oid, std::string> descriptions_;
  /// Dropped tables are looked for once there are this many descriptions.
  std::size_t next_search_ = first_search;
  std::optional<DroppedTables> dropped_;
  TableCache<Oid, Described> tables_;
  std::unordered_map<Oid, QualifiedName> base_types_;

  Row new_row_;
  Row old_row_;
};

}  // namespace

std::unique_ptr<MessageHandler> make_decoder(Listener& listener, const Encoding& encoding) {
  return std::make_unique<Decoder>(listener, encoding);
}

}  // namespace walcat::plugin::pgoutput
