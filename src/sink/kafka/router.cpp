#include "walcat/sink/kafka/router.hpp"

#include <fmt/core.h>

namespace walcat::sink::kafka {

const Router::Target& Router::target(const Envelope* envelope) {
  name_.clear();
  if (envelope != nullptr) name_.append(envelope->schema).append(1, '\0').append(envelope->table);
  if (const auto known = targets_.find(name_); known != targets_.end()) return known->second;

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
  return targets_.emplace(name_, std::move(target)).first->second;
}

}  // namespace walcat::sink::kafka
