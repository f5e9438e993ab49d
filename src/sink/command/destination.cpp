#include "walcat/sink/command/destination.hpp"

#include "walcat/sink/command/command_sink.hpp"

namespace walcat::sink::command {
namespace {

class CommandDestination final : public Destination {
 public:
  CommandDestination(std::string slot, Settings settings)
      : slot_(std::move(slot)), settings_(std::move(settings)) {}

  Description description() const override { return {.name = "the command of --exec"}; }
  std::unique_ptr<Sink> open() override { return std::make_unique<CommandSink>(settings_, slot_); }

 private:
  std::string slot_;
  Settings settings_;
};

}  // namespace

std::unique_ptr<Destination> destination(std::string slot, Settings settings) {
  return std::make_unique<CommandDestination>(std::move(slot), std::move(settings));
}

}  // namespace walcat::sink::command
