#include "walcat/app/catalog_session.hpp"

#include <utility>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/cli/choices.hpp"
#include "walcat/pg/catalog/masks.hpp"

namespace walcat::app {

change::Speller speller_for(const cli::OutputSettings& output, pg::Connector& connector) {
  const format::Format* const format = cli::find_format(output.format);
  return pg::make_speller([&connector] { return connector.second("read the constant of a mask"); },
                          format != nullptr ? format->styles : value::Styles::users);
}

void CatalogSession::begin_snapshot(const pg::Connector& connector, const std::string& cluster,
                                    catalog::Needs needs) {
  for (const auto& [name, state] : SourceStates{states_.states()}) states_.set_state(name, "");
  reader_.restart(connector.ordinary_parameters(), std::move(needs));
  tracker_.restart();
  cluster_ = cluster;
  has_restored_ = true;
}

void CatalogSession::connect(const pg::Connector& connector, const std::string& cluster,
                             catalog::Xid catalog_xmin, catalog::Needs needs) {
  reader_.restart(connector.ordinary_parameters(), std::move(needs));
  tracker_.restart();
  // The tables of another cluster have other numbers.
  if (std::exchange(cluster_, cluster) != cluster) {
    tracker_.catalog().clear();
    change::remove_histories(states_);
  }
  tracker_.catalog().settle(catalog_xmin);
  if (!std::exchange(has_restored_, true))
    change::restore_histories(states_.states(), tracker_.catalog());
}

std::optional<source::Event> LookingSource::next() {
  if (const auto failure = tracker_.keep_up(timeouts::scaled(timeouts::between_looks)))
    log::debug("{}", printable(failure->what()));
  tracker_.catalog().move_to({position_()});
  annotator_.store_histories();
  return std::nullopt;
}

Watch LookingSource::watch() const {
  return tracker_.watch(timeouts::scaled(timeouts::between_looks));
}

}  // namespace walcat::app
