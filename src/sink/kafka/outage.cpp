#include "walcat/sink/kafka/outage.hpp"

#include "walcat/base/log.hpp"

namespace walcat::sink::kafka {

void OutageWatch::observe(bool waiting, std::uint64_t progress, Client& client) {
  constexpr std::chrono::seconds tolerance{3};
  if (std::exchange(progress_, progress) != progress) {
    if (std::exchange(ongoing_, false)) log::info("Kafka takes records again");
    client.clear_last_error();
    warn_at_ = never;
  }
  if (!waiting) {
    warn_at_ = never;
  } else if (warn_at_ == never) {
    warn_at_ = Clock::now() + tolerance;
  } else if (Clock::now() >= deadline()) {
    ongoing_ = true;
    log::warn("waiting for Kafka, which has taken nothing for {} seconds{}{}", tolerance.count(),
              client.last_error().empty() ? "" : ": ", client.last_error());
  }
}

}  // namespace walcat::sink::kafka
