#pragma once

#include <functional>
#include <thread>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/conninfo.hpp"

namespace walcat::pg {

/// Asks the server each second where its WAL ends, which a logical stream does not tell. It has a
/// connection and a thread of its own, on which it calls `tell`: with 0/0 if there is no answer.
std::jthread look_out(Parameters parameters, std::function<void(Lsn)> tell);

}  // namespace walcat::pg
