#pragma once

#include <functional>
#include <string>

#include "walcat/base/waiter.hpp"
#include "walcat/sink/destination.hpp"
#include "walcat/sink/kafka/settings.hpp"

namespace walcat::sink::kafka {

/// Throws if the stream cannot go on from this point. It is called on another thread, before any
/// producer is fenced.
using FencingCheck = std::function<void(const ResumePoint&, const Description&)>;

/// Throws `refused` if the settings cannot be used. Opening a sink connects to Kafka and, for
/// `exactly_once`, fences earlier producers.
Destination destination(const std::string& slot, const Settings& settings, bool exactly_once,
                        FencingCheck check, Waiter& waiter);

}  // namespace walcat::sink::kafka
