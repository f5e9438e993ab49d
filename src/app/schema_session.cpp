#include "walcat/app/schema_session.hpp"

#include <utility>

#include "walcat/change/history_state.hpp"

namespace walcat::app {

void SchemaSession::begin_snapshot(const pg::Connector& connector, const std::string& cluster) {
  for (const auto& [name, state] : SourceStates{states_.states()}) states_.set_state(name, "");
  reader_.restart(connector.ordinary_parameters());
  cache_.clear();
  cluster_ = cluster;
  has_restored_ = true;
}

void SchemaSession::connect(const pg::Connector& connector, const std::string& cluster) {
  reader_.restart(connector.ordinary_parameters());
  cache_.reconnect();
  if (std::exchange(cluster_, cluster) != cluster) {
    cache_.clear();
    change::remove_histories(states_);
  }
  if (std::exchange(has_restored_, true)) return;
  for (change::TableHistory& table : change::decode_histories(states_.states()))
    cache_.restore(std::move(table));
}

}  // namespace walcat::app
