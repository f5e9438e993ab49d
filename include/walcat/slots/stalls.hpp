#pragma once

#include <stop_token>
#include <string>

#include "walcat/pg/client/parameters.hpp"
#include "walcat/slots/diagnosis.hpp"

// To the server, the slot of a feed whose output takes nothing looks like that of a drain between
// its runs, or of a feed inside a long transaction. So such a feed says that it is stalled, in the
// application name of a connection. Every role can read that name, and it ends with the feed.
namespace walcat::slots {

/// For a thread, which keeps that connection until it is stopped.
void show_stall(const std::stop_token& stop, const pg::Parameters& parameters,
                const std::string& slot, Instant since);

/// Adds a finding for each feed that shows a stall, on the slot of the settings or else on any.
void check_stalls(pg::Connection& connection, const pg::SlotList& list,
                  const CheckSettings& settings, Diagnosis& diagnosis);

}  // namespace walcat::slots
