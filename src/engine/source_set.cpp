#include "walcat/engine/source_set.hpp"

#include "walcat/base/not_ready.hpp"

namespace walcat::engine {
namespace {

// How much is read, or for how long, before the other sources, the sink and signals get a turn.
constexpr std::size_t bytes_a_turn = std::size_t{256} << 10U;
constexpr Duration time_a_turn = std::chrono::milliseconds{5};
constexpr std::size_t rows_a_turn = 1000;
// About what a message costs besides its bytes, so that empty ones end a turn too.
constexpr std::size_t header_size = 25;

}  // namespace

void SourceSet::add(source::Source& source, bool is_stream) {
  members_.push_back({&source, is_stream});
  tracker_.wait_for_rows(has_rows());
}

void SourceSet::receive() {
  // The sources take turns to go first, so that one which fills the sink does not starve the rest.
  ++first_;
  for (std::size_t i = 0; i < members_.size(); ++i)
    take_turn(members_[(first_ + i) % members_.size()]);
  if (std::erase_if(members_, [](const Member& member) { return member.ended; }) > 0)
    tracker_.wait_for_rows(has_rows());
}

void SourceSet::add_watches(std::vector<Watch>& watches) const {
  for (const Member& member : members_) {
    if (member.awaits ? !has_arrived(*member.awaits) : !may_read(member)) continue;
    if (member.postponed && !member.is_owed_a_turn) {
      watches.push_back(member.postponed->watch);
    } else {
      const bool is_idle = member.exhausted && !member.is_owed_a_turn && !member.awaits;
      watches.push_back(is_idle ? member.source->watch() : Watch{.deadline = at_once});
    }
  }
}

bool SourceSet::should_stop_reading() const {
  if (tracker_.end_reached_by()) return !tracker_.is_releasing();
  return waiter_.stop_requested() && !tracker_.in_transaction() && !tracker_.has_unmarked_rows();
}

std::string_view SourceSet::restart_reason() const {
  for (const Member& member : members_) {
    if (const std::string_view reason = member.source->restart_reason(); !reason.empty())
      return reason;
  }
  return {};
}

bool SourceSet::may_read(const Member& member) const {
  if (member.is_stream) {
    return stream_may_go_on() &&
           (tracker_.in_transaction() || std::ranges::none_of(members_, &Member::is_owed_a_turn));
  }
  const bool is_anothers_turn =
      !member.has_unmarked_rows && std::ranges::any_of(members_, &Member::has_unmarked_rows);
  return has_room() && !tracker_.in_transaction() && !is_anothers_turn && !should_stop_reading();
}

bool SourceSet::has_arrived(const Wait& wait) const {
  const sink::State& state = sink_.state();
  if (state.failure) return false;
  return wait.level == source::Await::delivered
             ? !state.undelivered
             : !state.syncing && state.durable.position >= wait.position;
}

void SourceSet::take_turn(Member& member) {
  if (member.awaits) {
    if (!has_arrived(*member.awaits)) return;
    member.awaits.reset();
    member.source->accept();
  }
  member.is_owed_a_turn = !member.is_stream && tracker_.in_transaction();
  const Instant began = waiter_.now();
  for (std::size_t bytes = 0; bytes < bytes_a_turn && may_read(member);) {
    const auto postponed = std::exchange(member.postponed, std::nullopt);
    const std::optional<source::Event> event = postponed ? postponed->event : member.source->next();
    member.exhausted = !event;
    if (event) {
      if (member.is_stream) last_contact_ = began;
      try {
        bytes += take(member, *event);
      } catch (const NotReady& wait) {
        member.postponed = {*event, wait.watch()};
        return;
      }
      // Stop here for a restart, because a turn would rarely end between transactions by chance.
      if (!tracker_.in_transaction() && !member.source->restart_reason().empty()) return;
      continue;
    }
    // A source may pause to let its input gather. Wait here if the pause is short, because ending
    // the turn would cost a write to the sink.
    const Watch watch = member.source->watch();
    if (watch.fd >= 0 || watch.deadline > began + time_a_turn ||
        waiter_.now() > began + time_a_turn)
      return;
    waiter_.wait(watch);
  }
}

std::size_t SourceSet::take(Member& member, const source::Event& event) {
  if (const auto* message = std::get_if<source::Message>(&event)) {
    tracker_.take(*message, *member.source);
    return message->bytes.size() + header_size;
  }
  const auto* keepalive = std::get_if<source::Keepalive>(&event);
  if (keepalive == nullptr) return take_from_rows(member, event);
  tracker_.take(*keepalive);
  if (keepalive->reply_requested) {
    positions_.request_reply(waiter_.now());
  } else if (keepalive->answer_wanted) {
    positions_.request_heartbeat();
  }
  return header_size;
}

void SourceSet::await(Member& member, source::Await level) {
  member.awaits = Wait{level, positions_.received()};
  sink_.sync();
}

std::size_t SourceSet::take_from_rows(Member& member, const source::Event& event) {
  if (const auto* rows = std::get_if<source::Rows>(&event)) {
    tracker_.take(*rows, *member.source);
    member.has_unmarked_rows = true;
    return bytes_a_turn / rows_a_turn;
  }
  if (const auto* mark = std::get_if<source::Mark>(&event)) {
    tracker_.take(*mark, *member.source);
    member.has_unmarked_rows = false;
    if (mark->syncs) await(member, source::Await::durable);
  } else if (const auto* level = std::get_if<source::Await>(&event)) {
    await(member, *level);
  } else {
    member.ended = true;
  }
  return bytes_a_turn;
}

}  // namespace walcat::engine
