#include "walcat/slots/state_file.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include <nlohmann/json.hpp>

#include "walcat/base/crc.hpp"
#include "walcat/base/environment.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/file_system.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/stored_json.hpp"
#include "walcat/base/text.hpp"

namespace walcat::slots {
namespace {

/// A slot with nothing to read does not move, even if a consumer connects now and then.
bool stands_still(const pg::Slot& slot, const pg::SlotList& list) {
  return slot.logical && !slot.active() && list.lag(slot) > 0U;
}

Observation observe(const pg::Slot& slot, const pg::SlotList& list) {
  return {slot.confirmed.text(), slot.plugin + " " + slot.database, list.now};
}

/// Null unless an earlier look found the slot as it is now.
const Observation* find_unchanged(const History& history, const pg::Slot& slot,
                                  const pg::SlotList& list) {
  const auto found = history.find(slot.name);
  if (found == history.end() || !stands_still(slot, list)) return nullptr;
  const Observation& then = found->second;
  const Observation now = observe(slot, list);
  const bool same = then.position == now.position && then.origin == now.origin;
  // A restart can move a slot back to where we saw it, and no consumer can come during one.
  return same && list.started <= then.time && then.time <= now.time ? &then : nullptr;
}

namespace fs = std::filesystem;
using nlohmann::json;
using namespace std::chrono_literals;

constexpr int format_version = 1;

Error failure(int code, const std::string& path) {
  return os_error(ErrorKind::refused, code, fmt::format("could not use state file \"{}\"", path),
                  "Name a file that this user can write with --state-file.");
}

std::string default_path() {
  fs::path folder = environment_variable("XDG_STATE_HOME");
  if (!folder.is_absolute()) {
    const fs::path home = environment_variable("HOME");
    const passwd* const user = home.empty() ? ::getpwuid(::geteuid()) : nullptr;
    folder = (user != nullptr ? user->pw_dir : home) / ".local/state";
  }
  return folder / "walcat/slots.json";
}

json to_json(const Histories& histories) {
  json servers = json::object();
  for (const auto& [server, history] : histories) {
    json& slots = servers[server] = json::object();
    for (const auto& [name, observation] : history) {
      slots[name] = {{"position", observation.position},
                     {"origin", observation.origin},
                     {"seen", observation.time.time_since_epoch().count()}};
    }
  }
  return servers;
}

Histories from_json(const json& servers) {
  Histories histories;
  for (const auto& [server, slots] : servers.items()) {
    History& history = histories[server];
    for (const auto& [name, slot] : slots.items()) {
      history[name] = {
          slot.at("position"), slot.at("origin"),
          pg::Timestamp{std::chrono::microseconds{slot.at("seen").get<std::int64_t>()}}};
    }
  }
  return histories;
}

/// Nothing if the file is damaged.
std::optional<Histories> read(const std::string& path) {
  std::error_code code;
  const fs::file_status status = fs::status(path, code);
  if (status.type() == fs::file_type::not_found) return Histories{};
  if (!fs::is_regular_file(status)) throw failure(code ? code.value() : EINVAL, path);
  std::ifstream file{path};
  if (!file) throw failure(errno, path);
  const std::uintmax_t size = fs::file_size(path, code);
  if (size > largest_stored_json) return std::nullopt;
  std::string text(size, '\0');
  file.read(text.data(), std::ssize(text));
  if (contains(text, R"("cluster":)") && !contains(text, R"("servers":)")) {
    throw Error{ErrorKind::refused,
                fmt::format("state file \"{}\" holds the position of a feed", path),
                "Name another file with --state-file, for the times that slots are inactive."};
  }
  try {
    const json state = parse_stored_json(text);
    require_known_format(fmt::format("state file \"{}\"", path), state.at("version"),
                         format_version);
    const json& servers = state.at("servers");
    if (state.at("version") == format_version &&
        state.at("checksum") == extend_crc(0, servers.dump())) {
      return from_json(servers);
    }
  } catch (const json::exception& error) {
    log::debug("{}", error.what());
  }
  return std::nullopt;
}

}  // namespace

History history_after(const History& history, const pg::SlotList& list) {
  History kept;
  for (const pg::Slot& slot : list.slots) {
    const Observation* const earlier = find_unchanged(history, slot, list);
    if (stands_still(slot, list))
      kept[slot.name] = earlier != nullptr ? *earlier : observe(slot, list);
  }
  return kept;
}

std::optional<Duration> inactivity(const pg::Slot& slot, const pg::SlotList& list,
                                   const History& history) {
  if (!list.knows_inactivity) {
    const Observation* const earlier = find_unchanged(history, slot, list);
    return earlier != nullptr ? std::optional<Duration>{list.now - earlier->time} : std::nullopt;
  }
  if (slot.active() || !slot.inactive_since) return std::nullopt;
  return list.now - std::min(*slot.inactive_since, list.now);
}

StateFile::StateFile(std::string path) : path_(path.empty() ? default_path() : std::move(path)) {}

Histories StateFile::load() const {
  if (auto histories = read(path_)) return *std::move(histories);
  log::warn("state file \"{}\" is damaged; the time that slots are inactive counts anew", path_);
  return {};
}

std::optional<History> StateFile::record(const pg::SlotList& list, bool matters,
                                         Waiter& waiter) const {
  const Descriptor held = lock(waiter);
  Histories histories = load();
  const auto found = histories.find(list.server);
  auto before = found != histories.end() ? std::optional{found->second} : std::nullopt;
  const History after = history_after(before.value_or(History{}), list);
  if (before || matters || !after.empty()) histories[list.server] = after;
  store(histories);
  return before;
}

Descriptor StateFile::lock(Waiter& waiter) const {
  std::error_code ignored;  // open() reports any failure.
  fs::create_directories(fs::path{path_}.parent_path(), ignored);
  // The file itself is replaced, and would take its lock with it.
  Descriptor lock{::open((path_ + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)};
  if (!lock) throw failure(errno, path_);
  for (const Instant deadline = Clock::now() + 10s; ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) throw failure(errno, path_);
    if (Clock::now() > deadline) {
      throw Error{ErrorKind::refused,
                  fmt::format("state file \"{}\" is in use by another walcat", path_)};
    }
    waiter.await({.deadline = Clock::now() + 10ms});
  }
  return lock;
}

void StateFile::store(const Histories& histories) const {
  const json servers = to_json(histories);
  const json state{{"version", format_version},
                   {"servers", servers},
                   {"checksum", extend_crc(0, servers.dump())}};
  // It may be some other file, named by mistake.
  if (!read(path_) && std::rename(path_.c_str(), (path_ + ".damaged").c_str()) != 0) {
    throw failure(errno, path_);
  }
  try {
    replace_file(*system_files(0666), path_, state.dump(2) + '\n');
  } catch (const Error& error) {
    throw failure(error.os_code(), path_);
  }
}

}  // namespace walcat::slots
