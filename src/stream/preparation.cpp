#include "walcat/stream/preparation.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/log.hpp"
#include "walcat/format/json_value.hpp"
#include "walcat/pg/findings.hpp"
#include "walcat/pg/publication.hpp"
#include "walcat/pg/slot_actions.hpp"
#include "walcat/pg/stray_aborts.hpp"
#include "walcat/stream/pushdown.hpp"

namespace walcat::stream {

SlotKind kind_of(const pg::SlotState& slot, const SlotSettings& new_slot,
                 const pg::Connection& connection) {
  if (slot.presence == pg::SlotState::Presence::absent)
    return {new_slot.plugin_or_default(), new_slot.two_phase, connection.server_version()};
  return {slot.plugin, slot.two_phase, connection.server_version()};
}

void Preparation::before_creating(pg::Connection& connection, const SlotSettings& new_slot) {
  if (!own_mode_) return;
  const pg::SlotState state = pg::read_slot_state(connection, slot_);
  if (state.presence == pg::SlotState::Presence::present && !new_slot.if_not_exists) return;
  // The server would refuse the name only once the publication has been made.
  if (settings_.create_publication) pg::require_slot_name(slot_.substr(0, longest_name));
  prepare(connection, kind_of(state, new_slot, connection));
}

Route Preparation::for_new_slot(pg::Connection& connection, const SlotSettings& new_slot) {
  return prepare(connection,
                 kind_of({.presence = pg::SlotState::Presence::absent}, new_slot, connection));
}

Route Preparation::before_streaming(pg::Connection& connection, const pg::SlotState& slot) {
  Route route = prepare(connection, {slot.plugin, slot.two_phase, connection.server_version()});
  if (!std::exchange(examined_slot_, true) && slot.failover && !slot.on_standby) {
    pg::act_on(pg::examine_failover(connection, slot_));
  }
  if (settings_.format == Format::json) {
    connection.query(fmt::format(format::json_session_settings, false), "set up the session");
  }
  if (!route.publications.empty()) {
    // A higher level would hide the server's warning of a missing publication.
    connection.query("SET client_min_messages = warning", "set up the session");
  }
  std::ranges::copy(pushdown_, std::back_inserter(route.options));
  return route;
}

Route Preparation::route_for(const pg::Connection& connection, const SlotKind& slot) const {
  Route route = choose_route(settings_, slot,
                             settings_.is_plain() ? Encoding{} : connection.server_encoding());
  // Admission has a better message for a slot that cannot be looked at.
  if (exactly_once_ && !slot.plugin.empty()) require_repeatable(route);
  return route;
}

Route Preparation::prepare(pg::Connection& connection, const SlotKind& slot) {
  Route route = route_for(connection, slot);
  if (own_mode_) protect_server(connection, route);
  if (settings_.is_plain()) return route;

  const Encoding encoding = connection.server_encoding();
  connection.use_server_encoding();
  if (route.publications.empty() && (surveyed_ || !settings_.filter)) return route;
  pg::Connection other = connector_.second("check the tables and publications");  // See Link.
  other.use_server_encoding();
  if (surveyed_) {
    pg::require_publications(other, route.publications, encoding);
  } else {
    survey(other, route, encoding);
  }
  return route;
}

void Preparation::protect_server(pg::Connection& connection, const Route& route) {
  if (!pg::suffers_from_stray_aborts(connection.server_version(), route.plugin)) return;
  if (route.plugin != "test_decoding" || route.boundaries.known()) {
    if (!pg::avoid_stray_aborts(connection)) return;
    log::debug(
        "having the server spill each change to disk, which is slower but avoids a fault of "
        "PostgreSQL 18; pgoutput does not need that");
  } else {
    // With stream-changes, that setting would make each change a block of its own.
    log::write(log::Level::warning, "with stream-changes, test_decoding can crash this server",
               pg::cure_for_stray_aborts);
  }
}

void Preparation::survey(pg::Connection& connection, const Route& route, const Encoding& encoding) {
  const FilterSettings filter = settings_.create_publication.value_or(settings_.filter);
  const bool needs_tables =
      !route.publications.empty() || filter.names_tables() || !filter.excluded_columns.empty();
  const auto tables = needs_tables ? pg::list_tables(connection, encoding) : pg::UserTables{};
  pg::warn_of_doubtful_patterns(connection, tables, filter, encoding);

  if (settings_.create_publication &&
      std::ranges::count(pg::list_publications(connection, encoding), route.publications.front()) ==
          0) {
    // wal2json names the partition.
    pg::create_publication(connection, route.publications.front(), filter,
                           settings_.format != Format::wal2json, encoding);
  }
  if (!route.publications.empty()) {
    pg::require_publications(connection, route.publications, encoding);
    pg::act_on(pg::examine_publications(connection, route.publications, tables, filter,
                                        /*read_together=*/true));
  }
  if (!route.publications.empty() && filter.names_tables()) {
    const auto published = pg::published_tables(connection, route.publications, encoding);
    pg::warn_of_unpublished(tables, published, filter, encoding);
    pg::require_columns_can_be_hidden(tables, published, filter, encoding);
  }
  if (route.way == Route::Way::sifted && route.plugin == "wal2json") {
    pushdown_ = wal2json_pushdown(settings_, tables, encoding);
  }
  surveyed_ = true;
}

}  // namespace walcat::stream
