#pragma once

#include <functional>
#include <unordered_set>

#include "walcat/base/encoding.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/report/meter.hpp"
#include "walcat/source/backfill/awaited.hpp"
#include "walcat/source/backfill/settings.hpp"
#include "walcat/source/backfill/table_copy.hpp"
#include "walcat/source/backfill/table_states.hpp"
#include "walcat/source/backfill/tally.hpp"

namespace walcat::source::backfill {

/// What the parts of one connection's backfill share. Only the main thread uses it.
struct Context {
  const Settings& settings;
  TableStates& states;
  change::Context changes;
  change::Annotator& annotator;
  Encoding encoding;
  report::Meter& meter;
  /// Returns the stream's received position.
  std::function<Lsn()> position;
  TableCopies copies;
  UnseenCommits unseen;
  Tallies tallies;
  /// The tables and partitions that have had a change on this connection.
  std::unordered_set<catalog::Oid> written;

  /// The position that the stream has to pass before more backfill lines can be written; usually
  /// 0/0. Those lines get the LSN just before the stream's position. If a logical message has had a
  /// later LSN already, they would sort before that message.
  Lsn position_to_pass() const {
    const Lsn last = states.overall().last_lsn;
    return last >= position() ? last : Lsn{};
  }

  /// The most rows for one read, so that a limited rate is spread evenly.
  std::uint64_t rows_a_read() const {
    return settings.rate != 0 ? (settings.rate + 9) / 10 : UINT64_MAX;
  }

  Duration time_for(std::uint64_t rows) const {
    if (settings.rate == 0) return {};
    return std::chrono::duration_cast<Duration>(std::chrono::duration<double>{
        static_cast<double>(rows) / static_cast<double>(settings.rate)});
  }
};

}  // namespace walcat::source::backfill
