#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "walcat/change/selector.hpp"
#include "walcat/plugin/transcoder.hpp"
#include "walcat/source/backfill/context.hpp"
#include "walcat/source/backfill/overlay.hpp"

namespace walcat::source::backfill {

struct TableRows {
  Name name;
  std::shared_ptr<const change::Table> table;
  /// In the text format of COPY.
  std::string lines;
  Overlay overlay;
  /// These rows complete the table's copy.
  bool are_last = false;
};

/// Writes notices and rows between two transactions, a line at a time, and numbers them.
class LineWriter {
 public:
  LineWriter(Context& context, change::Selector& selector)
      : context_(context), selector_(selector), text_(context.encoding) {}

  void add_notice(change::Notice notice) { queue_.emplace_back(std::move(notice)); }
  /// Queues the `backfill_begin` of the copy that is due, and records that the copy has begun.
  void add_begin(const Name& name, std::shared_ptr<const change::Table> table);
  void add_description(std::shared_ptr<const change::Table> table) {
    queue_.emplace_back(std::move(table));
  }
  void add_rows(TableRows rows) { queue_.emplace_back(std::move(rows)); }

  /// Returns 1 if the next line is a row, 0 for any other line, or nothing if all has been written.
  std::optional<std::uint64_t> peek();
  /// If this throws NotReady, it may be called again.
  void write_next();
  /// Ends the group of lines. The caller has to announce a Mark next.
  void finish();

 private:
  bool read_row(TableRows& rows);
  void end_rows(const TableRows& rows);

  Context& context_;
  change::Selector& selector_;
  plugin::Transcoder text_;
  std::deque<std::variant<change::Notice, std::shared_ptr<const change::Table>, TableRows>> queue_;
  bool has_begun_ = false;
  // These belong to the TableRows at the front of the queue.
  std::size_t offset_ = 0;
  std::uint64_t written_ = 0;
  bool has_row_ = false;
  change::Row row_;
  std::string unescaped_;
};

}  // namespace walcat::source::backfill
