#pragma once

#include <string>

#include "walcat/base/settings.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::kafka {

/// Throws if the stream cannot go on from this position. It is called on another thread, before
/// anyone is fenced.
using Approval = std::function<void(const sink::Source&)>;

/// Throws `refused` if the settings cannot be used. Each call of the result connects to Kafka and,
/// for --exactly-once, fences earlier producers. It waits for a broker if the stream would
/// reconnect.
sink::SinkMaker sink_maker(const std::string& slot, const StreamSettings& settings,
                           const KafkaSettings& kafka, Approval approve, Waiter& waiter);

}  // namespace walcat::kafka
