#include "walcat/cli/command.hpp"

#include <algorithm>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/cli/config_file.hpp"
#include "walcat/cli/gnu_syntax.hpp"
#include "walcat/cli/help.hpp"
#include "walcat/cli/option_values.hpp"
#include "walcat/cli/options.hpp"
#include "walcat/cli/rules.hpp"
#include "walcat/pg/replication/slot_actions.hpp"
#include "walcat/plugin/plugin.hpp"

namespace walcat::cli {
namespace {

using namespace std::chrono_literals;

Error usage_error(const std::string& message, std::string_view program, std::string hint = {}) {
  // Under the original's name, only the original's words.
  if (program == "pg_recvlogical") hint.clear();
  return {ErrorKind::usage, message,
          fmt::format("{}{}Try \"{} --help\" for more information.", hint, hint.empty() ? "" : "\n",
                      program)};
}

Envelopes envelopes_for_kafka(const Arguments& given) {
  if (given.tombstones) return Envelopes::with_tombstones;
  const auto& topic = given.kafka.topic;
  return topic && topic->names_tables() ? Envelopes::with_tables : Envelopes::if_possible;
}

/// Sets what follows from other options.
void fill_in(Arguments& given) {
  if (given.ops) given.output.filter.ops = *given.ops;
  given.output.format = given.format.value_or(given.watch ? "pretty" : raw_format);
  if (given.cares_for_slots()) return;
  if (given.watch) {
    given.create = given.start = given.new_slot.temporary = true;
    if (!given.connection.database) given.connection.database = "";
  }
  if (given.to_kafka()) {
    given.output.envelopes = envelopes_for_kafka(given);
  } else if (!given.file && !given.exec && !given.only_publishes() &&
             (given.watch || !given.output.is_raw())) {
    given.file = "-";
  }
  given.output.to_standard_output = given.file == "-";
  given.output.backfills = given.stream.backfill.is_on;
  pg::SlotSettings& slot = given.new_slot;
  if (slot.plugin_is_named) return;
  // A publication implies its plugin.
  slot.plugin_is_named = !given.output.publications.empty();
  slot.plugin = slot.plugin_is_named ? plugin::name_for_publications : plugin::default_name;
}

pg::ConnectionSettings connection_settings(const Arguments& given) {
  using Prompt = pg::ConnectionSettings::Prompt;
  pg::ConnectionSettings settings = given.connection;
  settings.logs_json = given.stream.monitoring.log_format == report::LogFormat::json;
  settings.option_needing_postgresql = option_needing_postgresql(given);
  settings.administrative = given.cares_for_slots() || given.dropping.force;
  settings.unattended = settings.administrative || given.dropping.if_exists ||
                        !given.reloads.empty() || given.stream.drain || given.stream.peek;
  if (!settings.password_command.empty() ||
      (settings.unattended && settings.prompt == Prompt::when_needed))
    settings.prompt = Prompt::forbidden;
  return settings;
}

StreamSettings stream_settings(const Arguments& given, const OutputSettings& output) {
  StreamSettings stream = given.stream;
  stream.output = output;
  stream.file = given.file.value_or("");
  if (given.to_kafka()) stream.kafka = given.kafka;
  if (given.exec) {
    stream.exec = {.command = *given.exec,
                   .batch_size = given.batch_size.value_or(sink::command::BatchSize{}),
                   .timeout = given.exec_timeout.value_or(Duration{}),
                   .retries = stream.loop && !stream.ends_with_backlog(),
                   .logs_json = stream.monitoring.log_format == report::LogFormat::json};
  }
  stream.is_watched = given.watch && !stream.ends_with_backlog();
  stream.backfill.state_file = given.state_file;
  stream.temporary = given.new_slot.temporary;
  // A peek is often read in a pager. It should not keep its connection while the user reads.
  stream.stall_timeout =
      given.stall_timeout.value_or(stream.peek && !stream.temporary ? 5s : stream.stall_timeout);
  stream.loop = stream.loop && !stream.drain && stream.has_next_run();
  return stream;
}

SlotAction slot_action(const Arguments& given) {
  SlotAction action{.slot = given.slot ? *given.slot : pg::temporary_slot_name(),
                    .output = given.output};
  if (given.create_publication) {
    change::FilterSettings& filter = action.output.filter;
    action.output.create_publication = filter;
    // Raw pgoutput cannot be filtered, but the publication does the same for it.
    if (action.output.format == raw_format)
      filter = {.ops = given.start ? filter.ops : change::Ops::all()};
  }
  if (given.new_slot.plugin_is_named) action.named_plugin = given.new_slot.plugin;
  if (given.create) action.create = given.new_slot;
  if (given.start) action.stream = stream_settings(given, action.output);
  return action;
}

slots::PruneSettings prune_settings(const Arguments& given) {
  slots::PruneSettings settings = given.pruning;
  settings.dry_run = given.dry_run;
  settings.list.slots.excluded = given.excluded_slots;
  settings.list.state_file = given.state_file;
  settings.list.json = given.output.format == "json";
  if (!given.slot) return settings;
  settings.list.slots.included = pattern({"--slot", *given.slot}, "a slot's name").parts().front();
  if (!contains(*given.slot, "[") && given.slot->find_first_of("%,'-") != std::string::npos) {
    log::warn(
        "--slot={} can match no slot: names have only letters, digits and underscores, and "
        "the wildcards are *, ? and [...]",
        printable(*given.slot));
  }
  return settings;
}

slots::CheckSettings check_settings(const Arguments& given) {
  slots::CheckSettings settings = given.checking;
  settings.slot = given.slot;
  settings.slots.excluded = given.excluded_slots;
  settings.state_file = given.state_file;
  if (given.new_slot.plugin_is_named) settings.plugin = given.new_slot.plugin;
  settings.publications = given.output.publications;
  settings.filter = given.output.filter;
  settings.copying = {.snapshot = given.stream.snapshot,
                      .backfill = given.stream.backfill.is_on,
                      .row_security = given.output.row_security};
  settings.json = given.output.format == "json";
  return settings;
}

ServerCommand server_command(const Arguments& given) {
  ServerCommand command{.connection = connection_settings(given),
                        .verbose = given.verbose,
                        .log_format = given.stream.monitoring.log_format};
  if (given.list) {
    command.action = prune_settings(given).list;
  } else if (given.prune) {
    command.action = prune_settings(given);
  } else if (given.check) {
    command.action = check_settings(given);
  } else if (!given.reloads.empty()) {
    command.action = ReloadAction{given.slot.value_or(""), given.reloads};
  } else if (given.only_publishes()) {
    command.action = PublicationAction{given.output, given.dry_run};
  } else if (given.drop) {
    command.action = DropAction{given.slot.value_or(""), given.dropping};
  } else {
    command.action = slot_action(given);
  }
  return command;
}

}  // namespace

std::string program_name(std::span<char* const> argv) {
  const std::string_view path = argv.empty() ? "walcat" : argv.front();
  return std::string{path.substr(path.rfind('/') + 1)};
}

Command parse_command(std::span<char* const> argv, ErrorStyle& style) {
  const std::string program = program_name(argv);
  Arguments given;
  CLI::App app;
  const OwnOptions own = declare_options(app, given);

  const Tokens tokens = tokenize(app, own, argv);
  // With --help or --version, a file that cannot be read is beside the point.
  const bool reads_files = !tokens.rejected && !tokens.only_prints;
  const ConfigFiles files{app,
                          std::span{tokens.options}.first(reads_files ? tokens.options.size() : 0)};
  style.check = style.check || files.find("check");
  style.json_result = style.json_result || files.find("format") == "json";
  if (files.find("log-format") == "json") style.log_format = report::LogFormat::json;
  files.apply(app);
  apply_options(app, tokens.options);
  if (given.help) return PrintCommand{help_text(program)};
  if (given.version) return PrintCommand{version_text(program)};

  if (tokens.rejected) {
    const std::string why = explain_rejection(app, own, argv);
    const std::string hint = hint_for_unknown(app, tokens.unknown_word, "--");
    if (style.log_format == report::LogFormat::json) throw usage_error(why, program, hint);
    fmt::print(stderr, "{}\n", why);  // pg_recvlogical prints this without "error:".
    throw usage_error("", program, hint);
  }
  if (!tokens.operands.empty()) {
    throw usage_error(
        fmt::format("too many command-line arguments (first is \"{}\")", tokens.operands.front()),
        program, given.watch ? "Name the database with -d, and tables with --table." : "");
  }
  given.stream.has_own_options =
      std::ranges::any_of(own, [](const CLI::Option* option) { return option->count() > 0; });
  fill_in(given);
  if (const auto [message, hint] = broken_rule(given); !message.empty())
    throw usage_error(
        message, program,
        hint.empty() && !files.empty() ? "The options from --config count too." : hint);
  return server_command(given);
}

ErrorStyle guess_error_style(std::span<char* const> argv) {
  std::string line;
  for (const char* word : argv) line.append(trim(word)) += '\n';
  const auto is_json = [lower = lower_case(line)](std::string_view option) {
    return contains(lower, fmt::format("\n{}=json\n", option)) ||
           contains(lower, fmt::format("\n{}\njson\n", option));
  };
  return {
      .check = contains(line, "\n--check\n"),
      .json_result = is_json("--format"),
      .log_format = is_json("--log-format") ? report::LogFormat::json : report::LogFormat::text};
}

}  // namespace walcat::cli
