#include "walcat/catalog/tracker.hpp"

#include <algorithm>
#include <utility>

#include "walcat/base/not_ready.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::catalog {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_wait_for_commit = 1s;

// However often the stream asks, looking takes at most a fifth of one of the server's cores.
constexpr Duration shortest_pause = 10ms;
constexpr int pause_per_cost = 4;
// Looks that nobody waits for take a fiftieth of a core, but are at most `longest_interval` apart.
constexpr int interval_per_cost = 50;
constexpr Duration longest_interval = 8s;

}  // namespace

void Tracker::restart() {
  request_ = {};
  awaited_ = {};
  failure_.reset();
  is_reading_ = is_current_ = false;
  answered_at_ = at_once;
}

void Tracker::take_answer() {
  try {
    std::optional<Answer> answer = reader_.take();
    if (!answer) return;
    apply(*std::move(answer));
  } catch (const Error& error) {
    failure_.emplace(error);
    is_reported_ = false;
    answered_at_ = now_();
  }
  is_reading_ = false;
}

void Tracker::apply(Answer answer) {
  // A full read is rare, so its cost should not delay the next look.
  cost_ = answer.update.is_whole ? Duration{} : answer.cost;
  catalog_.apply(std::move(answer.update));
  time_ = answer.time;
  for (const auto& [name, id] : answer.origins) origins_[name] = id;
  if (!answer.utc_offsets.empty()) utc_offsets_ = std::move(answer.utc_offsets);

  ++looks_;
  is_current_ = true;
  failure_.reset();
  answered_at_ = now_();
  if (awaited_.deadline == never) awaited_.deadline = answered_at_ + longest_wait_for_commit;
  awaited_.is_over = awaited_.is_over || answer.awaited_has_no_ddl;
}

void Tracker::ask(bool is_demanded) {
  reader_.ask(std::exchange(request_, {}));
  is_reading_ = true;
  is_demanded_ = is_demanded;
  is_urgent_ = false;
  failure_.reset();
}

void Tracker::wait_for_look() {
  if (auto failure = is_demanded_ ? std::exchange(failure_, std::nullopt) : std::nullopt)
    throw Error{*std::move(failure)};
  const Instant earliest = answered_at_ + std::max(shortest_pause, cost_ * pause_per_cost);
  if (!is_reading_ && now_() < earliest) throw NotReady{{.deadline = earliest}};
  if (!is_reading_) ask(/*is_demanded=*/true);
  // The deadline is needed because `keep_up` may take the answer before the descriptor is seen.
  throw NotReady{{.fd = reader_.watch().fd, .deadline = now_() + 100ms}};
}

void Tracker::require(const Moment& moment) {
  if (is_current_ && catalog_.last_look().follows(moment)) return;
  if (awaited_.xid != moment.xid || moment.xid == 0 || !is_current_) {
    awaited_ = {.xid = moment.xid};
  } else if (awaited_.is_over) {
    return;
  } else if (!is_reading_ && now_() >= awaited_.deadline) {
    awaited_.is_over = awaited_.given_up = true;
    return;
  } else if (awaited_.deadline != never) {
    request_.awaited = moment.xid;
  }
  wait_for_look();
}

void Tracker::require(const std::set<TypeKey>& types) {
  if (std::ranges::all_of(types, [&](const TypeKey& type) { return catalog_.knows(type); })) return;
  if (!is_reading_) request_.types = types;
  wait_for_look();
}

std::uint32_t Tracker::origin_id(const std::string& name) {
  // If the next look does not show the origin, its ID stays 0.
  if (origins_.try_emplace(name).second) request_.origins = true;
  if (origins_.at(name) == 0 && (request_.origins || is_reading_)) wait_for_look();
  return origins_.at(name);
}

std::chrono::seconds Tracker::utc_offset(Time time) {
  const auto quarter = std::chrono::floor<QuarterHours>(time.time_since_epoch());
  if (const auto known = utc_offsets_.find(quarter); known != utc_offsets_.end())
    return known->second;
  // Begin a little earlier, because commit times are not strictly in order.
  if (!is_reading_) request_.utc_offsets_from = quarter - QuarterHours{1};
  wait_for_look();
}

Instant Tracker::next_look(Duration interval) const {
  if (failure_) return answered_at_ + timeouts::retry_pause();
  if (is_urgent_) return answered_at_ + std::max(shortest_pause, cost_ * pause_per_cost);
  return answered_at_ + std::max(interval, std::min(cost_ * interval_per_cost, longest_interval));
}

std::optional<Error> Tracker::keep_up(Duration interval) {
  poll();
  if (failure_ && !std::exchange(is_reported_, true)) return failure_;
  if (!is_reading_ && now_() >= next_look(interval)) ask(/*is_demanded=*/false);
  return std::nullopt;
}

Watch Tracker::watch(Duration interval) const {
  return is_reading_ ? reader_.watch() : Watch{.deadline = next_look(interval)};
}

std::uint64_t Tracker::hurry() {
  is_urgent_ = true;
  return looks_ + (is_reading_ ? 2 : 1);
}

}  // namespace walcat::catalog
