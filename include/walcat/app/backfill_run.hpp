#pragma once

#include <optional>

#include "walcat/app/context.hpp"
#include "walcat/app/decode_plan.hpp"
#include "walcat/app/pipeline.hpp"
#include "walcat/engine/engine.hpp"
#include "walcat/source/backfill/table_states.hpp"
#include "walcat/source/source.hpp"

namespace walcat::app {

/// The backfill of one engine, beside one stream after another.
class BackfillRun {
 public:
  /// `snapshot` is set if the output began with one. It has that snapshot's xmin, or 0 if an
  /// earlier run took it.
  BackfillRun(const Context& context, engine::Engine& engine, std::optional<change::Xid> snapshot,
              Lsn position);

  /// The output lacks changes, so all tables are copied again.
  void note_gap();
  bool is_copying() const;
  engine::Engine::Ending run(source::Source& stream, const DecodePlan& plan, Pipeline& pipeline);

 private:
  const Context& context_;
  engine::Engine& engine_;
  source::backfill::TableStates states_;
};

/// For a run without --backfill, which cannot obey --reload.
void warn_of_reloads(change::Selector& selector, const std::string& slot);

/// For a run without --backfill, which would not see what an unfinished copy has to know.
void abandon_copies(engine::Engine& engine, bool has_gap);

}  // namespace walcat::app
