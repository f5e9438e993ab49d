#include "walcat/verify/cutover.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/catalog/survey.hpp"
#include "walcat/pg/replication/slot_actions.hpp"
#include "walcat/verify/backlog.hpp"

namespace walcat::verify {
namespace {

using namespace std::chrono_literals;
using source::snapshot::Part;

/// A feed notices DDL within seconds. If it has not after this time, it has other options.
constexpr Duration longest_wait_for_ddl = 60s;

constexpr const char* last_change_query = R"(
  SELECT lsn AS last FROM (
    SELECT lsn, kind, lag(kind) OVER () AS previous
    FROM pg_logical_slot_get_binary_changes({}, NULL, NULL{}), chr(get_byte(data, 0)) kind
    WHERE strpos('C{}', kind) > 0) messages
  WHERE kind = 'C' AND previous <> 'C' ORDER BY lsn DESC LIMIT 1)";

constexpr const char* writers_query = R"(
  SELECT pid, relation::regclass FROM pg_locks
  WHERE mode = 'RowExclusiveLock' AND relation = ANY ('{{{}}}'::oid[])
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) LIMIT 1)";

Error not_quiet(const std::string& message) {
  return {ErrorKind::refused, message,
          "Stop all that writes to the source, and run --cutover again. Nothing is lost."};
}

std::set<catalog::Oid> members_of(const FeedTables& tables) {
  std::set<catalog::Oid> members;
  for (const Part& part : tables.parts()) {
    for (const catalog::Relation* member : part.source.members()) members.insert(member->oid);
  }
  return members;
}

std::string name_of(const catalog::Relation& table) {
  return table.name.schema + '.' + table.name.name;
}

}  // namespace

Cutover::Cutover(const Feed& feed, Waiter& waiter)
    : feed_(feed),
      waiter_(waiter),
      replication_(pg::open_replication(feed.connector)),
      source_(feed.connector.second("read the catalog")) {
  replication_.connection.use_server_encoding();
  source_.use_server_encoding();
  if (require_slot(feed, replication_.connection).on_standby) {
    throw Error{ErrorKind::refused, "--cutover needs the primary as its source",
                "A standby cannot tell whether it has all changes, nor where the sequences are."};
  }
  const pg::SlotLookup slot = make_temporary_slot(feed, replication_.connection);
  slot_ = slot.name;
  // A logical message may be a request to copy a table again.
  needed_ = std::max(slot.confirmed, take_changes("IUDTM"));
  require_all_operations();
}

void Cutover::require_all_operations() {
  const pg::Survey survey{source_, feed_.scope.publications, feed_.scope.filter};
  using enum change::Op;
  const auto is_wanted = [&](change::Op op) { return feed_.scope.filter.ops.has(op); };
  if (std::ranges::all_of(survey.publications(), &catalog::Publication::sends_all_operations) &&
      std::ranges::all_of(std::array{insert, update, remove, truncate}, is_wanted))
    return;
  throw Error{
      ErrorKind::refused,
      "--cutover needs a feed with all operations, and --op or a publication leaves some out"};
}

void Cutover::await_target(const std::function<void()>& drain) {
  std::string told;
  bool has_drained = false;
  Instant give_up_at = never;
  while (const std::optional<Obstacle> obstacle = find_obstacle()) {
    const bool is_running = pg::look_up_slot(source_, feed_.slot).active();
    if (is_running ? Clock::now() >= give_up_at : has_drained)
      throw Error{ErrorKind::refused, "the target does not have everything: " + obstacle->text};
    if (!is_running) {
      log::info("the feed is not running, so this run brings the target up to date");
      drain();
      has_drained = true;
      continue;
    }
    if (std::exchange(told, obstacle->text) != obstacle->text)
      log::info("waiting, because {}", told);
    give_up_at = obstacle->is_in_progress
                     ? never
                     : std::min(give_up_at, Clock::now() + timeouts::scaled(longest_wait_for_ddl));
    waiter_.await({.deadline = Clock::now() + (tables_ ? 250ms : 10ms)});
  }
  if (tables_->parts().empty()) throw Error{ErrorKind::refused, "the feed has no tables"};
  require_no_writers();
}

std::optional<Cutover::Obstacle> Cutover::find_obstacle() {
  tables_.reset();
  contents_ = feed_.read_target(replication_.system.cluster);
  if (position_of(contents_) < needed_)
    return Obstacle{"the target has yet to reach " + needed_.text()};
  tables_ = std::make_unique<FeedTables>(feed_, contents_, source_, /*catalog_xmin=*/0);
  const auto of_table = [](const Part& part, std::string_view why) {
    return fmt::format("table {} is not ready: {}", quoted(part.table->name), why);
  };
  if (tables_->has_reloads()) return Obstacle{"the feed has yet to obey a --reload"};
  for (const Part& part : tables_->parts()) {
    const target::TableRecord* const record = tables_->record_of(part);
    if (const std::string lack = tables_->lack_of(part); !lack.empty())
      return Obstacle{of_table(part, lack),
                      record != nullptr && record->state != target::TableRecord::State::kept};
  }
  for (const Part& part : tables_->parts()) {
    if (!tables_->is_followed(part)) return Obstacle{of_table(part, pending_ddl), false};
  }
  return std::nullopt;
}

void Cutover::require_columns() {
  for (const Check& check : plan_checks(feed_, *tables_, source_, tables_->parts())) {
    const auto& wrong = check.result.wrong_columns;
    const auto lacking = std::ranges::find(wrong, "", &Result::WrongColumn::target_type);
    if (!check.result.is_absent && lacking == wrong.end()) continue;
    throw Error{ErrorKind::refused,
                fmt::format("the target lacks {}table {}",
                            check.result.is_absent
                                ? ""
                                : fmt::format("column \"{}\" of ", printable(lacking->name)),
                            quoted(check.result.table)),
                "Restart the feed, which then copies the table again."};
  }
}

std::map<std::string, std::vector<std::string>> Cutover::find_uncopied() const {
  std::map<std::string, std::vector<std::string>> uncopied;
  const std::set<catalog::Oid> members = members_of(*tables_);
  for (const auto& [oid, history] : tables_->catalog().histories()) {
    const catalog::Relation& table = history.latest();
    if (!history.gone_at && table.kind == 'r' && !members.contains(oid) &&
        feed_.scope.format_wants(table.name))
      uncopied["unpublished tables"].push_back(name_of(table));
  }
  for (const Part& part : tables_->parts()) {
    const catalog::Relation& table = *part.source.table;
    for (const catalog::Column& column : table.live_columns()) {
      if (tables_->record_of(part)->table->column(column.number) == nullptr)
        uncopied["columns"].push_back(name_of(table) + '.' + column.name);
    }
    if (tables_->fingerprints().at(table.oid)->has_row_filter)
      uncopied["rows outside a row filter"].push_back(name_of(table));
  }
  for (auto& [kind, names] : uncopied) std::ranges::sort(names);
  return uncopied;
}

// A transaction that commits between the two checks is seen by the second.
void Cutover::finish() {
  require_no_writers();
  if (take_changes("IUDT")) throw not_quiet("the source has changed during the cutover");
  const FeedTables now{feed_, contents_, source_, /*catalog_xmin=*/0};
  const auto value = [](const auto& of_table) { return *of_table.second; };
  if (!std::ranges::equal(now.fingerprints(), tables_->fingerprints(), {}, value, value))
    throw not_quiet("DDL has changed the source during the cutover");
  pg::drop_slot(replication_.connection, slot_);
}

void Cutover::require_no_writers() {
  const pg::Result writer =
      source_.query(fmt::format(writers_query, fmt::join(members_of(*tables_), ",")),
                    "look for open transactions");
  if (writer.rows() == 0) return;
  const std::string pid = writer.value("pid");
  throw not_quiet(printable(
      fmt::format("{} is writing to table {}",
                  pid.empty() ? "a prepared transaction" : pg::describe_process(source_, pid),
                  source_.server_encoding().to_utf8(writer.value("relation")))));
}

Lsn Cutover::take_changes(std::string_view kinds) {
  pg::Connection& connection = replication_.connection;
  // The server decodes only what it has flushed.
  const Lsn end = pg::end_of_backlog(connection, replication_.system);
  while (connection.query("SELECT pg_current_wal_flush_lsn() AS flushed", "find the end of WAL")
             .lsn("flushed") < end)
    waiter_.await({.deadline = Clock::now() + 5ms});
  std::string options;
  for (const auto& [name, value] : feed_.options)
    options +=
        fmt::format(", {}, {}", connection.quote(name), connection.quote(value.value_or("")));
  return connection
      .query(fmt::format(last_change_query, connection.quote(slot_), options, kinds),
             "look for changes")
      .lsn("last");
}

}  // namespace walcat::verify
