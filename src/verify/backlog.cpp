#include "walcat/verify/backlog.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>

#include "walcat/base/not_ready.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/change/selector.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/replication/copy_stream.hpp"
#include "walcat/pg/replication/slot_actions.hpp"

namespace walcat::verify {
namespace {

using change::Change;

/// The judge keeps each of these rows in memory.
constexpr std::size_t most_moves = 50'000;

/// Takes the place of a format, and gives the changes to the comparison.
class Collector final : public change::Formatter {
 public:
  Collector(std::span<Check> checks, Comparison& comparison, Lsn end, bool takes_bytes)
      : comparison_(comparison), end_(end), takes_bytes_(takes_bytes) {
    for (Check& check : checks) {
      if (!check.result.obstacle.empty()) continue;
      for (const catalog::Relation* member : check.part.source.members())
        owners_[member->oid] = &check;
    }
  }

  bool has_ended() const { return has_ended_; }

  void begin(const change::Transaction& transaction) override {
    has_ended_ = transaction.commit_lsn >= end_;
  }
  void message(const change::Message& /*message*/) override {}
  void commit(const change::Transaction& /*transaction*/) override {}

  void change(const Change& change) override {
    Check* const check = has_ended_ ? nullptr : check_for(change);
    if (check == nullptr || !check->result.obstacle.empty()) return;
    if (change.op == change::Op::truncate) {
      check->truncated_at = ++order_;
    } else if (!identifies_row(change, *check)) {
      check->result.obstacle = pending_ddl;
    } else {
      add(change, *check);
    }
  }

 private:
  /// Null if the table is not compared. A change also shows DDL that has been undone since.
  Check* check_for(const Change& change) {
    const auto owner_of = [&](catalog::Oid member) {
      const auto found = owners_.find(member);
      return found != owners_.end() ? found->second : nullptr;
    };
    Check* const check = owner_of(change.table->oid);
    Check* const of_partition = change.partition != 0 ? owner_of(change.partition) : check;
    if (of_partition != check && of_partition != nullptr) of_partition->has_pending_ddl = true;
    if (check == nullptr) return nullptr;
    const bool is_own = check->part.table->oid == change.table->oid;
    if (of_partition != check || !is_own) check->has_pending_ddl = true;
    return is_own ? check : nullptr;
  }

  static bool identifies_row(const Change& change, Check& check) {
    const change::Table& table = *change.table;
    if (!table.has_column_numbers) return false;
    const auto numbers_of_key = [](const auto& columns, auto in_key, auto number) {
      return columns | std::views::filter(in_key) | std::views::transform(number);
    };
    if (has_key(change) &&
        std::ranges::equal(
            numbers_of_key(table.columns, &change::Column::in_key, &change::Column::number),
            numbers_of_key(check.fields, &Check::Field::in_key, &Check::Field::number)))
      return true;
    // Two rows may have had the same values in today's key.
    if (check.has_key) check.has_pending_ddl = true;
    return change.op == change::Op::insert || (table.logs_whole_rows && change.old_row != nullptr);
  }

  void add(const Change& change, Check& check) {
    using enum Fact::Kind;
    const bool moves_values =
        change.old_row != nullptr && check.has_key && source::backfill::lacks_values(change);
    if (moves_values && ++moves_ > most_moves) {
      check.result.obstacle = "the backlog changes the keys of too many rows with large values";
      return;
    }
    if (change.old_row != nullptr)
      add(check, moves_values ? departure : remove, *change.old_row, nullptr);
    if (change.new_row == nullptr) return;
    const bool keeps_key = change.op == change::Op::update && change.old_row == nullptr;
    const Fact::Kind of_new_key = moves_values ? arrival : insert;
    add(check, keeps_key ? update : of_new_key, *change.new_row, change.old_row);
  }

  void add(Check& check, Fact::Kind kind, const change::Row& row, const change::Row* old_row) {
    values_.clear();
    auto cell = row.begin();
    for (const Check::Field& field : check.fields) {
      while (cell != row.end() && cell->column->number() < field.number) ++cell;
      if (field.is_computed) {
        values_.push_back({Value::State::computed});
      } else if (cell == row.end() || cell->column->number() != field.number) {
        values_.push_back(Value::older(field));
        if (!field.target_name.empty() && kind != Fact::Kind::remove &&
            kind != Fact::Kind::departure)
          check.has_pending_ddl = true;  // A doubt has hidden the column.
      } else {
        const change::Column& column = *cell->column;
        if (column.type_oid != field.type || column.mask_id() != field.mask)
          check.has_pending_ddl = true;
        const change::Cell* const known = with_value(*cell, old_row);
        values_.push_back(Value::of(known != nullptr ? *known : *cell, takes_bytes_));
      }
    }
    comparison_.add(check, kind, ++order_, values_);
  }

  Comparison& comparison_;
  Lsn end_;
  bool takes_bytes_;
  /// By the OID of a table or of a partition.
  std::unordered_map<catalog::Oid, Check*> owners_;
  bool has_ended_ = false;
  std::uint64_t order_ = 0;
  std::size_t moves_ = 0;
  std::vector<Value> values_;
};

void decode(plugin::MessageHandler& decoder, const pg::XLogData& data, Waiter& waiter) {
  for (;;) {
    try {
      decoder.take(data.start, data.payload);
      return;
    } catch (const NotReady& wait) {
      waiter.await(wait.watch());
    }
  }
}

}  // namespace

pg::SlotLookup require_slot(const Feed& feed, pg::Connection& connection) {
  pg::SlotLookup slot = pg::look_up_slot(connection, feed.slot);
  if (!slot.is_present() || !slot.other_database.empty()) {
    throw Error{ErrorKind::refused,
                fmt::format("replication slot \"{}\" does not exist in this database", feed.slot),
                "Without the slot, nothing tells which changes the target has yet to get."};
  }
  if (!slot.invalidation.empty()) {
    throw Error{ErrorKind::refused,
                fmt::format("replication slot \"{}\" is invalidated", feed.slot),
                "Run the feed, which then copies the tables again."};
  }
  return slot;
}

pg::SlotLookup make_temporary_slot(const Feed& feed, pg::Connection& replication) {
  const std::string name = pg::temporary_slot_name();
  if (replication.server_version() >= since::slot_copies) {
    pg::copy_slot(replication, feed.slot, name, /*is_temporary=*/true);
  } else {
    pg::create_slot(replication, feed.connector, name,
                    {.plugin = plugin::name_for_publications, .temporary = true});
  }
  pg::SlotLookup slot = pg::look_up_slot(replication, name);
  slot.name = name;
  slot.temporary = true;
  return slot;
}

Backlog::Backlog(const Feed& feed)
    : feed_(feed), replication_(pg::open_replication(feed.connector)) {
  pg::Connection& connection = replication_.connection;
  connection.use_server_encoding();
  connection.query(value::set_styles(value::Styles::portable, /*local=*/false),
                   "set up the session");
  slot_ = require_slot(feed, connection);
  slot_.name = feed.slot;
  is_new_ = connection.server_version() < since::slot_copies && slot_.active();
  if (is_new_ || connection.server_version() >= since::slot_copies)
    slot_ = make_temporary_slot(feed, connection);
}

void Backlog::read(Lsn begin, Lsn end, FeedTables& tables, std::span<Check> checks,
                   Comparison& comparison) {
  pg::Connection& connection = replication_.connection;
  Collector collector{checks, comparison, end, feed_.target.takes_bytes()};
  change::Selector selector{tables.annotator(), collector};
  const auto decoder = feed_.plugin->decoder(
      {}, selector, {connection.server_version(), connection.server_encoding()});

  pg::CopyStream copy{connection, slot_.name, begin, feed_.options, /*requires_publications=*/true};
  // The server would skip ahead to the slot's position in silence.
  if (pg::Connection second = feed_.connector.second("check the slot's position");
      begin > end || pg::look_up_slot(second, slot_.name).confirmed > begin) {
    throw Error{ErrorKind::refused,
                fmt::format("replication slot \"{}\" does not have the changes from the target's "
                            "position {}",
                            feed_.slot, begin.text()),
                "Run the feed, which tells what has happened."};
  }
  while (!collector.has_ended()) {
    const pg::Frame frame = copy.await_frame();
    if (const auto* const data = std::get_if<pg::XLogData>(&frame)) {
      decode(*decoder, *data, connection.waiter());
      if (data->start > end) break;
    } else if (std::get<pg::Keepalive>(frame).wal_end >= end) {
      break;
    }
  }
  copy.end(never);
  comparison.flush();
  if (slot_.temporary) pg::drop_slot(connection, slot_.name);
}

}  // namespace walcat::verify
