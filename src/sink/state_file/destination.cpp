#include "walcat/sink/state_file/destination.hpp"

#include <unistd.h>

#include <cerrno>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "walcat/base/error.hpp"
#include "walcat/base/file_system.hpp"
#include "walcat/base/stored_json.hpp"
#include "walcat/sink/state_file/state_file_sink.hpp"

namespace walcat::sink {
namespace {

constexpr int state_file_version = 1;
static_assert(largest_resume_file <= largest_stored_json);

class StateFileDestination final : public Destination {
 public:
  StateFileDestination(std::unique_ptr<Destination> inner, std::string path, std::string slot)
      : inner_(std::move(inner)), path_(std::move(path)), slot_(std::move(slot)) {}

  Description description() const override { return inner_->description(); }
  void require_writable() const override { inner_->require_writable(); }
  bool has_content() const override { return inner_->has_content(); }

  std::unique_ptr<Sink> open() override {
    if (::access(directory_of(path_).c_str(), W_OK) != 0)
      throw os_error(ErrorKind::refused, errno, fmt::format("could not write {}", name()));
    std::optional<ResumePoint> stored = load();
    return std::make_unique<StateFileSink>(inner_->open(), std::move(stored),
                                           [this](const ResumePoint& point) { store(point); });
  }

 private:
  std::string name() const { return fmt::format("state file \"{}\"", path_); }

  std::optional<ResumePoint> load() const {
    const auto file = files_->open(path_, OpenMode::existing);
    // An empty file is what mktemp leaves.
    if (!file || file->status().size == 0) return std::nullopt;
    const std::uint64_t size = file->status().size;
    if (size > largest_resume_file) throw damaged();
    try {
      const auto fields = parse_stored_json(file->read(0, size));
      require_known_format(name(), fields.at("version"), state_file_version);
      if (const std::string slot = fields.at("slot"); slot != slot_) {
        throw Error{ErrorKind::refused,
                    fmt::format(R"({} belongs to slot "{}", not "{}")", name(), slot, slot_),
                    "Give each slot a state file of its own."};
      }
      if (auto point = decode_resume_point(fields)) return point;
    } catch (const nlohmann::json::exception&) {
      throw damaged();
    }
    throw damaged();
  }

  void store(const ResumePoint& point) const {
    nlohmann::json fields = encode(point);
    fields.update({{"version", state_file_version}, {"slot", slot_}});
    const std::string text = fields.dump(2) + "\n";
    if (text.size() > largest_resume_file) {
      throw Error{ErrorKind::refused, name() + " would be larger than 256 MB",
                  "It describes the tables that are copied. Divide them among several slots."};
    }
    replace_file(*files_, path_, text);
  }

  Error damaged() const {
    return {ErrorKind::refused, name() + " is damaged, or is no state file of --backfill",
            "Without it, walcat copies all tables again."};
  }

  std::unique_ptr<Destination> inner_;
  std::string path_;
  std::string slot_;
  std::unique_ptr<FileSystem> files_ = system_files(0600);
};

}  // namespace

std::unique_ptr<Destination> with_state_file(std::unique_ptr<Destination> destination,
                                             std::string path, std::string slot) {
  return std::make_unique<StateFileDestination>(std::move(destination), std::move(path),
                                                std::move(slot));
}

}  // namespace walcat::sink
