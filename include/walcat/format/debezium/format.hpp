#pragma once

#include "walcat/format/format.hpp"

namespace walcat::format::debezium {

/// The records of Debezium 3.4's PostgreSQL connector, as Kafka Connect's JSON converter writes
/// them.
const Format& format();

}  // namespace walcat::format::debezium
