#include "walcat/sink/file/rotation.hpp"

#include <algorithm>
#include <limits>

#include <fmt/chrono.h>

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
  if (limits_.interval == Duration::zero() || size_ == 0) return std::nullopt;
  return first_write_ + limits_.interval;
}

bool Rotation::due() const {
  const auto old_at = deadline();
  return room() == 0 || (old_at && *old_at <= WallClock::now());
}

bool Rotation::has_name(const FileId& file) const {
  return path_ == "-" || files_->identify(path_) == file;
}

void Rotation::rename() {
  if (!last_number_) last_number_ = highest_number_in_folder();
  // The clock may stand still or be set back.
  std::uint64_t number = std::max(timestamp(WallClock::now()), *last_number_ + 1);
  const auto name = [&] { return fmt::format("{}.{}", path_, number); };
  while (files_->identify(name())) ++number;
  files_->rename(path_, name());
  last_number_ = number;
}

std::uint64_t Rotation::highest_number_in_folder() const {
  std::uint64_t highest = 0;
  const std::string prefix = path_ + ".";
  for (const std::string& sibling : files_->siblings(path_)) {
    if (!sibling.starts_with(prefix) || sibling.size() < prefix.size() + stamp_digits) continue;
    const auto number = parse_number<std::uint64_t>(sibling.substr(prefix.size(), stamp_digits));
    highest = std::max(highest, number.value_or(0));
  }
  return highest;
}

}  // namespace walcat::sink
