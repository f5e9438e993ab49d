#pragma once

#include <chrono>

#include "walcat/base/clock.hpp"

// The long waits of a run.
namespace walcat::timeouts {

/// Between a failure and the next attempt.
inline constexpr std::chrono::seconds retry{5};
/// For the answer to a query, where no watchdog looks after the connection.
inline constexpr std::chrono::seconds query{30};
/// For a server to let a helper thread in.
inline constexpr std::chrono::seconds helper_connect{10};
/// For --password-command.
inline constexpr std::chrono::seconds password_command{30};
/// A stream that has been silent for this long asks the server for a reply.
inline constexpr std::chrono::seconds silence{30};
/// How long the watchdog waits for that reply before it probes the server, and between probes.
inline constexpr std::chrono::seconds between_probes{10};
/// While a stream does not catch up, its backlog is measured at this interval.
inline constexpr std::chrono::seconds behind{10};
/// Between two reads of the catalog, unless a change or a backfill asks for one sooner.
inline constexpr std::chrono::seconds between_looks{10};
/// For a range of --jobs, from its start to its last message. Its query holds back vacuum.
inline constexpr std::chrono::minutes range{5};
/// After the run has failed, how long walcat waits for an output that takes nothing.
inline constexpr std::chrono::seconds output_after_failure{10};
/// At the end position, how long walcat waits for a pipe's idle reader that /proc does not show.
inline constexpr std::chrono::seconds hidden_reader{10};
/// An output that has kept failing for this long is reported as stalled.
inline constexpr std::chrono::seconds failing_output{5};
/// An output that takes nothing for this long is reported as stalled. --stall-timeout overrides it.
inline constexpr std::chrono::seconds idle_output{60};

/// `time`, divided by the variable WALCAT_TEST_SPEEDUP, which spares tests these waits.
Duration scaled(Duration time);
/// The scaled `retry`, unless WALCAT_TEST_RETRY gives a time for this wait alone.
Duration retry_pause();
/// `range`, unless WALCAT_TEST_RANGE_TIME gives another time.
Duration range_limit();

}  // namespace walcat::timeouts
