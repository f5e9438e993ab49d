#include "walcat/cli/command.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/cli/gnu_syntax.hpp"
#include "walcat/cli/help.hpp"
#include "walcat/cli/options.hpp"

namespace walcat::cli {
namespace {

struct Rule {
  bool broken;
  const char* message;
};

/// The first rule that the arguments break, if any. The original's come first, in its order.
const char* complaint(const Arguments& given) {
  const StreamSettings& stream = given.stream;
  const bool rotates = static_cast<bool>(stream.rotation);
  const bool to_stdout = given.file == "-";
  const OutputSettings& output = given.output;
  const bool has_publication = !output.publications.empty();
  const auto rules = std::to_array<Rule>({
      {!given.slot, "no slot specified"},
      {given.start && !given.file, "no target file specified"},
      {!given.drop && !given.connection.database, "no database specified"},
      {!given.drop && !given.create && !given.start, "at least one action needs to be specified"},
      {given.drop && (given.create || given.start),
       "cannot use --create-slot or --start together with --drop-slot"},
      {stream.start && (given.create || given.drop),
       "cannot use --create-slot or --drop-slot together with --startpos"},
      {stream.end && !given.start, "--endpos may only be specified with --start"},
      {given.new_slot.two_phase && !given.create,
       "--enable-two-phase may only be specified with --create-slot"},
      {given.new_slot.failover && !given.create,
       "--enable-failover may only be specified with --create-slot"},

      {stream.exactly_once && !given.start, "--exactly-once may only be specified with --start"},
      {given.stall_timeout && !given.start, "--stall-timeout may only be specified with --start"},
      {rotates && !given.start,
       "--rotate-size and --rotate-interval may only be specified with --start"},
      {stream.accepted_gap && !stream.exactly_once,
       "--accept-gap may only be specified with --exactly-once"},
      {stream.exactly_once && to_stdout, "--exactly-once needs a file, not standard output"},
      {stream.exactly_once && !stream.syncs(),
       "--exactly-once needs its syncs, which --fsync-interval=0 turns off"},
      {rotates && to_stdout,
       "--rotate-size and --rotate-interval need a file, not standard output"},

      {given.drop && !output.is_plain(),
       "--format, --publication and filters cannot be used with --drop-slot"},
      {output.filter && !given.start && !given.create_publication,
       "filters may only be specified with --start or --create-publication: a slot does not keep "
       "them"},
      {given.create_publication && output.publications.size() != 1,
       "--create-publication needs exactly one --publication"},
      {has_publication && given.create && given.new_slot.plugin.value_or("pgoutput") != "pgoutput",
       "--publication needs the plugin pgoutput, so leave out --plugin"},
      {(output.transactions || output.numbers_as_strings) && output.format != Format::json,
       "--transactions and --numbers-as-strings may only be specified with --format=json"},
      {!output.filter.excluded_columns.empty() && output.format == Format::raw,
       "--exclude-column needs --format=json or --format=wal2json"},
  });
  const auto* const rule = std::ranges::find(rules, true, &Rule::broken);
  return rule != rules.end() ? rule->message : nullptr;
}

/// What follows from other options.
void fill_in(Arguments& given) {
  if (given.ops) given.output.filter.ops = *given.ops;
  if (!given.file && given.output.format != Format::raw) given.file = "-";
  if (!given.new_slot.plugin && !given.output.publications.empty())
    given.new_slot.plugin = "pgoutput";
}

SlotCommand slot_command(Arguments given) {
  OutputSettings& output = given.output;
  if (given.create_publication) {
    output.create_publication = output.filter;
    // Raw pgoutput cannot be filtered, but the publication does the same for it.
    if (output.format == Format::raw)
      output.filter = {.ops = given.start ? output.filter.ops : Ops::all()};
  }
  SlotCommand command{.slot = given.slot.value_or(""),
                      .connection = std::move(given.connection),
                      .verbose = given.verbose,
                      .drop = given.drop,
                      .output = output};
  if (given.create) command.create = std::move(given.new_slot);
  if (given.start) {
    given.stream.output = output;
    given.stream.file = given.file.value_or("");
    given.stream.stall_timeout = given.stall_timeout.value_or(given.stream.stall_timeout);
    command.stream = std::move(given.stream);
  }
  return command;
}

}  // namespace

std::string program_name(std::span<char* const> argv) {
  const std::string_view path = argv.empty() ? "walcat" : argv.front();
  return std::string{path.substr(path.rfind('/') + 1)};
}

Command parse_command(std::span<char* const> argv) {
  const std::string program = program_name(argv);
  Arguments given;
  CLI::App app;
  declare_options(app, given);

  const Tokens tokens = tokenize(app, argv);
  app.parse(std::vector<std::string>{tokens.options.rbegin(), tokens.options.rend()});
  if (given.help) return PrintCommand{help_text(app, program)};
  if (given.version) return PrintCommand{version_text(program)};

  if (tokens.rejected) {
    explain_rejection(app, argv);
    throw Error{ErrorKind::usage, "", program};
  }
  if (!tokens.operands.empty()) {
    throw Error{
        ErrorKind::usage,
        fmt::format("too many command-line arguments (first is \"{}\")", tokens.operands.front()),
        program};
  }
  fill_in(given);
  if (const char* message = complaint(given)) throw Error{ErrorKind::usage, message, program};
  return slot_command(std::move(given));
}

}  // namespace walcat::cli
