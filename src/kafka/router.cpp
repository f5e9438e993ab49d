#include "walcat/kafka/router.hpp"

#include <fmt/core.h>

namespace walcat::kafka {

const Router::Target& Router::target(const Label* label) {
  name_.clear();
  if (label != nullptr) name_.append(label->schema).append(1, '\0').append(label->table);
  if (const auto known = targets_.find(name_); known != targets_.end()) return known->second;

  Target target;
  if (label != nullptr) {
    target.topic = client_.topic(
        topic_.value_or(TopicTemplate::for_each_table()).fill(slot_, label->schema, label->table));
    target.subject = fmt::format("table \"{}.{}\"", label->schema, label->table);
  } else {
    target.topic =
        client_.topic(topic_.value_or(TopicTemplate::for_the_slot()).fill(slot_, {}, {}));
    target.subject = fmt::format("slot \"{}\"", slot_);
  }
  return targets_.emplace(name_, std::move(target)).first->second;
}

}  // namespace walcat::kafka
