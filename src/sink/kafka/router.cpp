#include "walcat/sink/kafka/router.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace walcat::sink::kafka {

const Router::Target& Router::target(const Envelope* envelope) {
  name_.clear();
  if (envelope != nullptr) name_.append(envelope->schema).append(1, '\0').append(envelope->table);
  auto known = targets_.find(name_);
  if (known == targets_.end()) {
    if (targets_.size() >= next_sweep_) forget_idle_targets();
    known = targets_.emplace(name_, make_target(envelope)).first;
  }
  known->second.last_record = pending_.added();
  return known->second;
}

Router::Target Router::make_target(const Envelope* envelope) const {
  Target target;
  if (envelope != nullptr) {
    const bool format_chooses = !topic_ && !envelope->topic.empty();
    target.topic =
        client_.topic(format_chooses ? std::string{envelope->topic}
                                     : topic_.value_or(TopicTemplate::for_each_table())
                                           .fill(slot_, envelope->schema, envelope->table));
    target.subject = fmt::format("table \"{}.{}\"", envelope->schema, envelope->table);
  } else {
    target.topic =
        client_.topic(topic_.value_or(TopicTemplate::for_the_slot()).fill(slot_, {}, {}));
    target.subject = fmt::format("slot \"{}\"", slot_);
  }
  return target;
}

// A sink never learns that a table was dropped, so it forgets all targets without pending records.
// A table that is still in use gets a new target.
void Router::forget_idle_targets() {
  std::erase_if(targets_,
                [&](const auto& entry) { return entry.second.last_record < pending_.retired(); });
  next_sweep_ = std::max(first_sweep, 2 * targets_.size());
}

}  // namespace walcat::sink::kafka
