#include "walcat/sink/resume_file.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include <fmt/core.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/stored_json.hpp"

namespace walcat::sink {
namespace {

using nlohmann::json;

/// About how many bytes a line of the log has apart from its states.
constexpr std::uint64_t line_weight = 150;

std::uint64_t weight_of(const std::string& name, const std::string& state) {
  return name.size() + state.size();
}

/// Reads the line that begins at `offset`, with its newline if it has one.
std::string text_of_line(const File& file, std::uint64_t offset) {
  std::string text;
  while (text.size() <= largest_stored_json) {
    const std::string block =
        file.read(offset + text.size(), std::clamp<std::size_t>(text.size(), 4096, read_step));
    const std::size_t newline = block.find('\n');
    text.append(block, 0, newline == std::string::npos ? newline : newline + 1);
    if (block.empty() || text.ends_with('\n')) break;
  }
  return text;
}

/// Removes the member "checksum", and returns its value if that is right. The checksum covers the
/// parsed values and not the file's text, so that white space does not matter.
std::optional<std::uint32_t> take_checksum(json& object, std::uint32_t earlier) {
  const json found = object.value("checksum", json{});
  object.erase("checksum");
  const std::uint32_t crc = extend_crc(earlier, object.dump());
  return found == crc ? std::optional{crc} : std::nullopt;
}

SourceStates take_states(json& object) {
  SourceStates states = object.value("states", SourceStates{});
  object.erase("states");
  return states;
}

}  // namespace

ResumeFile::ResumeFile(FileSystem& files, std::string path, const Format& format)
    : files_(files),
      path_(std::move(path)),
      format_(format),
      name_(fmt::format("{} \"{}\"", format.noun, path_)) {}

std::optional<Stored> ResumeFile::load(const std::function<void(const json&)>& read_members) try {
  log_ = {};
  auto file = files_.open(path_, OpenMode::existing);
  if (!file) return std::nullopt;
  json members = parse_stored_json(text_of_line(*file, 0));
  if (!members.is_object() || members.at("version") < format_.log_version) {
    const std::uint64_t size = file->status().size;
    if (size > largest_stored_json) throw damaged("it is larger than 256 MB");
    members = parse_stored_json(file->read(0, size));
    if (!members.is_object()) throw damaged("it is not a JSON object");
  }
  require_known_format(name_, members.at("version"), format_.log_version);
  SourceStates states;
  if (members.at("version") == format_.log_version) {
    states = read_log(std::move(file));
    members = log_.members;
  } else if (!format_.object_has_checksum || take_checksum(members, 0)) {
    states = recent_ = take_states(members);
  } else {
    throw damaged("its checksum does not match");
  }
  read_members(members);
  const auto point = decode_resume_point(members);
  if (!point) throw damaged("its position is malformed");
  return Stored{*point, std::move(states)};
} catch (const json::exception&) {
  throw damaged("a field is missing, or of the wrong type");
}

SourceStates ResumeFile::read_log(std::unique_ptr<File> file) {
  SourceStates states;
  for (std::uint64_t offset = 0; auto line = read_line(*file, log_.end); offset = log_.end.offset) {
    const SourceStates changes = take_states(*line);
    update(states, changes);
    log_.note(changes, offset);
    log_.members.merge_patch(*line);
  }
  // A line is synced before the next is begun, so a crash can tear only the last.
  const std::uint64_t torn = text_of_line(*file, log_.end.offset).size();
  if (log_.end.offset + torn < file->status().size) throw damaged("its checksum does not match");
  if (log_.members["state_count"] != states.size()) throw damaged("some of its states are missing");
  log_.file = std::move(file);
  return states;
}

void ResumeFile::change(const SourceStates& changes) {
  add_changes(recent_, changes);
  has_changes_ = has_changes_ || !changes.empty();
}

void ResumeFile::store(json members) {
  std::uint64_t count = log_.index.size();
  std::uint64_t live = log_.live_weight;
  std::uint64_t added = 0;
  for (const auto& [name, state] : recent_) {
    if (const auto logged = log_.index.find(name); logged != log_.index.end()) {
      --count;
      live -= logged->second.weight;
    }
    if (!state.empty()) {
      ++count;
      live += weight_of(name, state);
    }
    added += weight_of(name, state);
  }
  if (live <= format_.heaviest_object) {
    write_object(std::move(members));
  } else {
    members.update({{"version", format_.log_version}, {"state_count", count}});
    // Append unless the changes are large, or the log is mostly outdated. In both cases the cost of
    // rewriting is in proportion to the changes. The first limit also bounds the memory for a line.
    if (added <= live / 8 && log_.weight + added <= 3 * live && is_log_undisturbed()) {
      append(members);
    } else {
      write_log(members);
    }
    assert(log_.index.size() == count && log_.live_weight == live);
    log_.members = std::move(members);
    recent_.clear();
  }
  has_changes_ = false;
}

// If the log has been moved or deleted, or ends in a torn line, a new one is made from it.
bool ResumeFile::is_log_undisturbed() const {
  if (!log_.file) return false;
  const FileStatus status = log_.file->status();
  return status.size == log_.end.offset && files_.identify(path_) == status.id;
}

void ResumeFile::write_object(json members) {
  SourceStates states;
  for_each_state([&](const std::string& name, const std::string& state) { states[name] = state; });
  members["version"] = states.empty() ? 1 : format_.log_version - 1;
  if (!states.empty()) members["states"] = states;
  if (format_.object_has_checksum) {
    const std::uint32_t crc = extend_crc(0, members.dump());
    members["checksum"] = crc;
  }
  replace_file(files_, path_, members.dump(2) + "\n");
  log_ = {};
  recent_ = std::move(states);
}

void ResumeFile::write_log(const json& members) {
  Place end;
  log_.file = replace_file(files_, path_, path_ + ".tmp", [&](File& draft) {
    json line = members;
    std::uint64_t weight = format_.heaviest_object;  // The members get a line of their own.
    for_each_state([&](const std::string& name, const std::string& state) {
      if (weight >= format_.heaviest_object) {
        write_line(draft, std::exchange(line, {}), end);
        weight = 0;
      }
      line["states"][name] = state;
      weight += weight_of(name, state);
    });
    write_line(draft, line, end);
  });
  log_.end = end;
  log_.note(recent_, 0);
  for (auto& [name, entry] : log_.index) entry.offset = 0;
  log_.weight = log_.live_weight;
  log_.is_synced = true;
}

void ResumeFile::append(const json& members) {
  File& file = *log_.file;
  if (!log_.is_synced) {
    file.sync();
    files_.sync_directory_of(path_);
    log_.is_synced = true;
  }
  json line{{"states", recent_}};
  for (const auto& member : log_.members.items()) {
    if (!members.contains(member.key())) line[member.key()] = nullptr;
  }
  for (const auto& member : members.items()) {
    if (log_.members[member.key()] != member.value()) line[member.key()] = member.value();
  }
  Place end = log_.end;
  try {
    file.seek(end.offset);
    write_line(file, line, end);
    file.sync();
  } catch (const Error&) {
    // Remove the line: after a failed fsync, the next run could find it cached but not on disk.
    file.truncate(log_.end.offset);
    throw;
  }
  log_.note(recent_, std::exchange(log_.end, end).offset);
}

void ResumeFile::for_each_state(
    const std::function<void(const std::string&, const std::string&)>& take) {
  Place place;
  while (place.offset < log_.end.offset) {
    const std::uint64_t offset = place.offset;
    auto line = read_line(*log_.file, place);
    if (!line) break;
    for (const auto& [name, state] : take_states(*line)) {
      const auto logged = log_.index.find(name);
      if (logged != log_.index.end() && offset >= logged->second.offset && !recent_.contains(name))
        take(name, state);
    }
  }
  if (place.crc != log_.end.crc) throw damaged("it has changed while walcat was using it");
  for (const auto& [name, state] : recent_) {
    if (!state.empty()) take(name, state);
  }
}

std::optional<json> ResumeFile::read_line(const File& file, Place& place) {
  const std::string text = text_of_line(file, place.offset);
  json line = parse_stored_json(text);
  if (!line.is_object() || !text.ends_with('\n')) return std::nullopt;
  const auto crc = take_checksum(line, place.crc);
  if (!crc) return std::nullopt;
  place = {place.offset + text.size(), *crc};
  return line;
}

void ResumeFile::write_line(File& file, const json& line, Place& place) const {
  std::string text = line.dump();
  place.crc = extend_crc(place.crc, text);
  text.back() = ',';
  text += fmt::format("\"checksum\":{}}}\n", place.crc);
  if (text.size() > largest_stored_json)
    throw Error{ErrorKind::refused, fmt::format("a line of {} would be larger than 256 MB", name_)};
  write_all(file, text);
  place.offset += text.size();
}

void ResumeFile::Log::note(const SourceStates& changes, std::uint64_t offset) {
  weight += line_weight;
  for (const auto& [name, state] : changes) {
    Entry& entry = index[name];
    live_weight -= entry.weight;
    entry = {offset, weight_of(name, state)};
    weight += entry.weight;
    if (state.empty()) {
      index.erase(name);
    } else {
      live_weight += entry.weight;
    }
  }
}

Error ResumeFile::damaged(std::string_view why) const {
  return {ErrorKind::refused, fmt::format("{} is damaged: {}", name_, why),
          std::string{format_.hint_if_damaged}};
}

}  // namespace walcat::sink
