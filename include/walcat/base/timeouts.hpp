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
/// How long the watchdog waits for that reply, and then between its probes.
inline constexpr std::chrono::seconds between_probes{10};
/// A stream that has not caught up for this long has its backlog measured, again and again.
inline constexpr std::chrono::seconds behind{10};
/// Between two looks at the catalog that neither a change nor a backfill asks for.
inline constexpr std::chrono::seconds between_looks{10};
/// For a range of --jobs, from its start to its last message. Its query holds back vacuum.
inline constexpr std::chrono::minutes range{5};
/// For an output that takes nothing, once the run has failed.
inline constexpr std::chrono::seconds output_after_failure{10};
/// For a pipe's reader at the end position, if it cannot be seen whether the reader waits for us.
inline constexpr std::chrono::seconds hidden_reader{10};
/// For an output that fails again and again, until it is reported as stalled.
inline constexpr std::chrono::seconds failing_output{5};
/// For an output that takes nothing, until it is reported as stalled, unless --stall-timeout says.
inline constexpr std::chrono::seconds idle_output{60};

/// `time`, divided by the variable WALCAT_TEST_SPEEDUP, which spares tests these waits.
Duration scaled(Duration time);
/// The scaled `retry`, unless WALCAT_TEST_RETRY gives a time for this wait alone.
Duration retry_pause();
/// `range`, unless WALCAT_TEST_RANGE_TIME gives another time.
Duration range_limit();

}  // namespace walcat::timeouts
