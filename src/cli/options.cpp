#include "walcat/cli/options.hpp"

#include <cstdlib>
#include <functional>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"

namespace walcat::cli {
namespace {

using Text = const std::string&;

Error invalid_value(Text value, std::string_view option, std::string cure = {}) {
  return {ErrorKind::refused, fmt::format("invalid value \"{}\" for option {}", value, option),
          std::move(cure)};
}

// strtol() defines what pg_recvlogical takes: a sign, white space, and nothing at all for 0.
Duration interval(Text value, std::string_view option) {
  constexpr long longest = 2147483;
  char* end = nullptr;
  const long seconds = std::strtol(value.c_str(), &end, 10);
  if (!trim(end).empty()) throw invalid_value(value, option);
  if (seconds < 0 || seconds > longest) {
    throw Error{ErrorKind::refused, fmt::format("{} must be in range 0..{}", option, longest)};
  }
  return std::chrono::seconds{seconds};
}

Lsn position(Text value, std::string_view which) {
  if (const auto lsn = Lsn::parse(value)) return *lsn;
  throw Error{ErrorKind::refused, fmt::format("could not parse {} position \"{}\"", which, value)};
}

Duration duration(Text value, std::string_view option) {
  if (const auto parsed = parse_duration(value)) return *parsed;
  throw invalid_value(value, option,
                      "Give a number and one of us, ms, s, min, h and d, up to 3650d.");
}

std::uint64_t size(Text value, std::string_view option) {
  if (const auto parsed = parse_size(value)) return *parsed;
  throw invalid_value(value, option,
                      "Give a number and one of B, kB, MB, GB and TB, up to 1024TB.");
}

PluginOption plugin_option(Text value) {
  const auto equals = value.find('=');
  if (equals == std::string::npos) return {.name = value};
  return {.name = value.substr(0, equals), .value = value.substr(equals + 1)};
}

/// Declares options whose handlers run in the order of the command line, on unaltered text.
class Declarer {
 public:
  explicit Declarer(CLI::App& app) : app_(app) {}

  void flag(Text group, Text names, Text help, std::function<void()> handler) {
    app_.add_flag_callback(names, std::move(handler), help)->group(group)->trigger_on_parse();
  }

  void flag(Text group, Text names, Text help, bool& target) {
    flag(group, names, help, [&target] { target = true; });
  }

  void value(Text group, Text names, Text placeholder, Text help,
             std::function<void(Text)> handler) {
    const auto callback = [handler = std::move(handler)](const CLI::results_t& values) {
      handler(values.back());
      return true;
    };
    app_.add_option(names, CLI::callback_t{callback}, help)
        ->type_name(placeholder)
        ->group(group)
        ->trigger_on_parse();
  }

 private:
  CLI::App& app_;
};

// In pg_recvlogical's order, which shows in the message for an ambiguous abbreviation.
void declare_original_options(Declarer& add, Arguments& to) {
  using namespace group;
  using Prompt = ConnectionSettings::Prompt;

  add.value(streaming, "-f,--file", "FILE", "append the stream to FILE; - is standard output",
            [&](Text value) { to.file = value; });
  add.value(streaming, "-F,--fsync-interval", "SECS",
            "sync the file this often; 0 never does (default 10)",
            [&](Text value) { to.stream.fsync_interval = interval(value, "-F/--fsync-interval"); });
  add.flag(streaming, "-n,--no-loop", "exit instead of reconnecting",
           [&] { to.stream.loop = false; });
  add.flag(creating, "--enable-failover", "let standbys keep a copy of the slot (17+)",
           to.new_slot.failover);
  add.flag(creating, "-t,--enable-two-phase,--two-phase",
           "decode transactions as they are prepared (15+)", to.new_slot.two_phase);
  add.flag(general, "-v,--verbose", "say what is being done", to.verbose);
  add.flag(general, "-V,--version", "print the version", to.version);
  add.flag(general, "-?,--help", "print this help", to.help);
  add.value(connecting, "-d,--dbname", "DBNAME", "database name, connection string or URI",
            [&](Text value) { to.connection.database = value; });
  add.value(connecting, "-h,--host", "HOST", "server's host, or the folder of its socket",
            [&](Text value) { to.connection.host = value; });
  add.value(connecting, "-p,--port", "PORT", "server's port",
            [&](Text value) { to.connection.port = value; });
  add.value(connecting, "-U,--username", "NAME", "role to connect as",
            [&](Text value) { to.connection.user = value; });
  add.flag(connecting, "-w,--no-password", "fail rather than ask for a password",
           [&] { to.connection.prompt = Prompt::forbidden; });
  add.flag(connecting, "-W,--password", "ask for a password before connecting",
           [&] { to.connection.prompt = Prompt::forced; });
  add.value(streaming, "-I,--startpos", "LSN", "skip transactions that commit before LSN",
            [&](Text value) { to.stream.start = position(value, "start"); });
  add.value(streaming, "-E,--endpos", "LSN", "exit when the stream reaches LSN",
            [&](Text value) { to.stream.end = position(value, "end"); });
  add.value(streaming, "-o,--option", "NAME[=VALUE]", "an option for the plugin; repeatable",
            [&](Text value) { to.stream.options.push_back(plugin_option(value)); });
  add.value(creating, "-P,--plugin", "PLUGIN", "output plugin (default test_decoding)",
            [&](Text value) { to.new_slot.plugin = value; });
  add.value(streaming, "-s,--status-interval", "SECS",
            "confirm this often; 0 only when asked (default 10)", [&](Text value) {
              to.stream.status_interval = interval(value, "-s/--status-interval");
            });
  add.value(actions, "-S,--slot", "SLOT", "the replication slot to act on",
            [&](Text value) { to.slot = value; });
  add.flag(actions, "--create-slot", "create the slot", to.create);
  add.flag(actions, "--start", "stream the slot's changes", to.start);
  add.flag(actions, "--drop-slot", "drop the slot", to.drop);
  add.flag(creating, "--if-not-exists", "accept a slot that is already there",
           to.new_slot.if_not_exists);
}

void declare_delivery_options(Declarer& add, Arguments& to) {
  using group::delivery;

  add.flag(delivery, "--exactly-once", "keep FILE free of gaps and repeats through crashes",
           to.stream.exactly_once);
  add.value(delivery, "--accept-gap", "LSN", "go on past the gap that was reported at LSN",
            [&](Text value) { to.stream.accepted_gap = position(value, "gap"); });
  add.value(delivery, "--rotate-size", "SIZE", "start a new FILE at this size, such as 1GB",
            [&](Text value) { to.stream.rotation.size = size(value, "--rotate-size"); });
  add.value(
      delivery, "--rotate-interval", "TIME", "start a new FILE at this age, such as 1h",
      [&](Text value) { to.stream.rotation.interval = duration(value, "--rotate-interval"); });
  add.value(delivery, "--stall-timeout", "TIME",
            "disconnect while output is stuck (default 60s; 0 never)",
            [&](Text value) { to.stall_timeout = duration(value, "--stall-timeout"); });
}

}  // namespace

void declare_options(CLI::App& app, Arguments& arguments) {
  app.set_help_flag();  // CLI11's own would take -h.
  Declarer add{app};
  declare_original_options(add, arguments);
  declare_delivery_options(add, arguments);
}

}  // namespace walcat::cli
