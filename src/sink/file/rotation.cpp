#include "walcat/sink/file/rotation.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include <fmt/chrono.h>

#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"

namespace walcat::sink {
namespace {

constexpr std::size_t stamp_digits = 17;

/// The time in UTC as the number YYYYMMDDhhmmssmmm.
std::uint64_t timestamp(WallClock::time_point time) {
  using namespace std::chrono;
  const auto thousandths = floor<milliseconds>(time.time_since_epoch()).count() % 1000;
  const auto digits =
      fmt::format("{:%Y%m%d%H%M%S}{:03}", fmt::gmtime(WallClock::to_time_t(time)), thousandths);
  return parse_number<std::uint64_t>(digits).value_or(0);
}

}  // namespace

void Rotation::begin(const FileId& file, std::uint64_t size) {
  size_ = size;
  const std::chrono::nanoseconds birth{file.birth};
  first_write_ = birth.count() != 0 ? WallClock::time_point{birth} : WallClock::now();
  if (limits_.retention) next_removal_ = WallClock::now();
}

void Rotation::note_size(std::uint64_t size) {
  if (size_ == 0) first_write_ = WallClock::now();
  size_ = size;
}

std::uint64_t Rotation::room() const {
  if (limits_.size == 0) return std::numeric_limits<std::uint64_t>::max();
  return limits_.size - std::min(size_, limits_.size);
}

std::optional<WallClock::time_point> Rotation::deadline() const {
  const auto old_at = expiry();
  return old_at && (!next_removal_ || old_at < next_removal_) ? old_at : next_removal_;
}

std::optional<WallClock::time_point> Rotation::expiry() const {
  if (limits_.interval == Duration::zero() || size_ == 0) return std::nullopt;
  return first_write_ + limits_.interval;
}

bool Rotation::due() const {
  const auto old_at = expiry();
  return room() == 0 || (old_at && *old_at <= WallClock::now());
}

bool Rotation::has_name(const FileId& file) const {
  return path_ == "-" || files_->identify(path_) == file;
}

void Rotation::rename() {
  if (!last_number_) {
    const auto rotated = rotated_files();
    last_number_ = rotated.empty() ? 0 : rotated.rbegin()->first;
  }
  // The clock may stand still or be set back.
  std::uint64_t number = std::max(timestamp(WallClock::now()), *last_number_ + 1);
  const auto name = [&] { return fmt::format("{}.{}", path_, number); };
  while (files_->identify(name())) ++number;
  files_->rename(path_, name());
  last_number_ = number;
}

void Rotation::remove_old_files(const FileId& current) {
  using namespace std::chrono_literals;
  const auto& [files, age] = limits_.retention;
  const WallClock::time_point now = WallClock::now();
  next_removal_.reset();
  if (files == 0) next_removal_ = now + std::clamp<Duration>(age / 10, 100ms, 1min);

  const auto warn_once = [&](const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      if (!std::exchange(has_warned_, true)) log::warn("{}", error.what());
    }
  };
  std::multimap<std::uint64_t, std::string> rotated;
  warn_once([&] { rotated = rotated_files(); });
  std::erase_if(rotated, [&](const auto& file) {
    constexpr std::uint64_t year_2000 = 2000'0101'000000'000;
    return file.first < year_2000 || file.second != fmt::format("{}.{}", path_, file.first);
  });
  for (std::size_t left = rotated.size(); const auto& file : rotated) {
    const bool is_kept = files != 0 ? left-- <= files : file.first > timestamp(now - age);
    if (is_kept) break;
    if (files_->identify(file.second) != current) warn_once([&] { files_->remove(file.second); });
  }
}

std::multimap<std::uint64_t, std::string> Rotation::rotated_files() const {
  std::multimap<std::uint64_t, std::string> rotated;
  const std::string prefix = path_ + ".";
  for (const std::string& sibling : files_->siblings(path_)) {
    if (!sibling.starts_with(prefix) || sibling.size() < prefix.size() + stamp_digits) continue;
    if (const auto number =
            parse_number<std::uint64_t>(sibling.substr(prefix.size(), stamp_digits)))
      rotated.emplace(*number, sibling);
  }
  return rotated;
}

}  // namespace walcat::sink
