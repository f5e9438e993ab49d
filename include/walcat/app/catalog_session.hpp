#pragma once

#include <functional>
#include <optional>
#include <string>

#include "walcat/change/annotator.hpp"
#include "walcat/cli/output_settings.hpp"
#include "walcat/pg/catalog/background_reader.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/source/source.hpp"

namespace walcat::app {

/// For the constants of --mask, in the styles of the output's values.
change::Speller speller_for(const cli::OutputSettings& output, pg::Connector& connector);

/// What one engine's snapshot and streams know of the tables.
class CatalogSession {
 public:
  CatalogSession(bool strict, StateStore& states, const std::optional<ResumePoint>& stored,
                 change::Speller spell)
      : warnings_(strict),
        states_(states),
        spell_(std::move(spell)),
        cluster_(stored ? stored->at.cluster : "") {}

  change::Context context() { return {tracker_, warnings_, states_, &spell_}; }

  /// The output begins anew, so what an earlier run has stored is void.
  void begin_snapshot(const pg::Connector& connector, const std::string& cluster,
                      catalog::Needs needs);

  /// For each connection that streams. `catalog_xmin` is the slot's.
  void connect(const pg::Connector& connector, const std::string& cluster,
               catalog::Xid catalog_xmin, catalog::Needs needs);

 private:
  pg::BackgroundReader reader_;
  catalog::Tracker tracker_{reader_};
  change::Warnings warnings_;
  StateStore& states_;
  change::Speller spell_;
  /// That of the tables in the catalog and in the states.
  std::string cluster_;
  bool has_restored_ = false;
};

/// Has the catalog looked at now and then beside a stream, which has no sign of most DDL. Only such
/// a look can show that DDL has come before the next change. It has no rows.
class LookingSource final : public source::Source {
 public:
  LookingSource(catalog::Tracker& tracker, change::Annotator& annotator,
                std::function<Lsn()> position)
      : tracker_(tracker), annotator_(annotator), position_(std::move(position)) {}

  source::Start open() override { return {}; }
  std::optional<source::Event> next() override;
  void accept() override {}
  Watch watch() const override;

 private:
  catalog::Tracker& tracker_;
  change::Annotator& annotator_;
  std::function<Lsn()> position_;
};

}  // namespace walcat::app
