#include "walcat/cli/command.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/cli/config_file.hpp"
#include "walcat/cli/gnu_syntax.hpp"
#include "walcat/cli/help.hpp"
#include "walcat/cli/option_values.hpp"
#include "walcat/cli/options.hpp"
#include "walcat/cli/rules.hpp"
#include "walcat/cli/selection.hpp"
#include "walcat/cli/suggestion.hpp"
#include "walcat/pg/replication/slot_actions.hpp"
#include "walcat/plugin/plugin.hpp"
#include "walcat/target/writer.hpp"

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

void apply(const GivenOption& given) {
  const Option& option = *given.option;
  const std::string name =
      fmt::format("{}--{}", option.letter.empty() ? "" : "-" + option.letter + "/", option.name());
  try {
    option.handler({name, given.value.value_or("")});
  } catch (const Error& error) {
    throw at_place(error, given.place);
  }
}

/// Sets the options that --to stands for.
void fill_in_copy(Arguments& given, const Destination& destination) {
  if (feed_actions.has(given.action) && given.action != Action::watch && !given.format) {
    const bool writes_tables = given.action == Action::start && given.to_database();
    given.format = writes_tables ? target::tables_format().name : "json";
  }
  StreamSettings& stream = given.stream;
  if (given.action == Action::check) stream.backfill.is_on = true;
  given.output.filter.copies_definitions =
      given.to_database() && destination.database == target::Kind::postgresql;
  given.target.kind = destination.database;
  given.target.address = destination.address;
  if (given.action != Action::start) return;
  if (destination.kind == Destination::Kind::kafka) {
    given.kafka.brokers = destination.address;
  } else if (given.to_database()) {
    stream.target = given.target;
  } else {
    given.file = destination.address;
  }
  stream.keeps_copy = stream.exactly_once = true;
  stream.backfill.is_on = stream.backfill.reloads_stale = true;
  stream.needs_new_slot = !std::exchange(given.new_slot.if_not_exists, true);
  given.create = given.start = true;
}

/// Sets what follows from other options.
void fill_in(Arguments& given) {
  const bool watches = given.action == Action::watch;
  if (given.destination) fill_in_copy(given, *given.destination);
  // The raw output of a publication is binary, which is nothing to look at.
  if (given.action == Action::peek && !given.output.publications.empty() && !given.format &&
      !given.file && !given.exec && !given.to_kafka())
    given.format = "json";
  if (given.ops) given.output.filter.ops = *given.ops;
  given.output.format = given.format.value_or(watches ? "pretty" : raw_format);
  if (report_actions.has(given.action)) return;
  if (watches) {
    given.create = given.new_slot.temporary = true;
    if (!given.connection.database) given.connection.database = "";
  }
  given.start = given.start || watches || given.stream.ends_with_backlog();
  if (given.to_kafka()) {
    given.output.envelopes = envelopes_for_kafka(given);
  } else if (!given.file && !given.exec && !given.stream.target &&
             (watches || given.stream.peek || !given.output.is_raw())) {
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
                        given.action == Action::reload || given.stream.ends_with_backlog();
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
  stream.is_watched = given.action == Action::watch && !stream.ends_with_backlog();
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

TargetAction target_action(const Arguments& given) {
  TargetAction action{given.slot.value_or(""), given.output, given.target};
  if (given.create_publication) action.output.create_publication = given.output.filter;
  return action;
}

ProofAction proof_action(const Arguments& given) {
  Arguments of_feed = given;
  of_feed.action = Action::start;
  of_feed.format.reset();
  of_feed.stream.drain = true;
  fill_in(of_feed);
  of_feed.create = false;
  return {.feed = slot_action(of_feed),
          .target = given.target,
          .cuts_over = given.action == Action::cutover,
          .verifies = given.verifies,
          .repairs = given.repairs,
          .json = given.output.format == "json"};
}

ServerCommand server_command(const Arguments& given) {
  ServerCommand command{.connection = connection_settings(given),
                        .verbose = given.verbose,
                        .log_format = given.stream.monitoring.log_format};
  std::optional<TargetAction> feed;
  if (given.to_database()) feed = target_action(given);
  switch (given.action) {
    case Action::list:
      command.action = prune_settings(given).list;
      break;
    case Action::prune:
      command.action = prune_settings(given);
      break;
    case Action::check:
      command.action = CheckAction{check_settings(given), feed};
      break;
    case Action::verify:
    case Action::cutover:
      command.action = proof_action(given);
      break;
    case Action::reload:
      command.action = ReloadAction{given.slot.value_or(""), given.reloads};
      break;
    case Action::publish:
      command.action = PublicationAction{given.output, given.dry_run};
      break;
    case Action::drop:
      command.action = DropAction{given.slot.value_or(""), given.dropping};
      break;
    default:
      if (feed && given.dry_run) {
        command.action = *feed;
      } else {
        command.action = slot_action(given);
      }
  }
  return command;
}

/// For a broken rule that may speak of options which the user has not typed.
std::string hint_of_origin(const Selection& selection, const Arguments& given) {
  if (std::ranges::any_of(selection.options, &GivenOption::is_from_file))
    return "The options from --config count too.";
  if (!given.stream.keeps_copy) return {};
  return "--to stands for --create-slot, --start, --backfill, --reload-stale and --exactly-once.";
}

void note_style(const Selection& selection, ErrorStyle& style) {
  const auto is_json = [&](std::string_view name) {
    const GivenOption* const given = selection.find(name);
    return given != nullptr && given->word() == "json";
  };
  style.check = style.check || selection.action == Action::check;
  style.json_result = style.json_result || is_json("format");
  if (is_json("log-format")) style.log_format = report::LogFormat::json;
}

}  // namespace

std::string program_name(std::span<char* const> argv) {
  const std::string_view path = argv.empty() ? "walcat" : argv.front();
  return std::string{path.substr(path.rfind('/') + 1)};
}

Command parse_command(std::span<char* const> argv, ErrorStyle& style) {
  const std::string program = program_name(argv);
  Arguments given;
  const Options declared = declare_options(given);

  const Tokens tokens = tokenize(declared, argv);
  // With --help or --version, a file that cannot be read is beside the point.
  MergedOptions merged = tokens.rejected || tokens.only_prints
                             ? MergedOptions{tokens.options}
                             : merge_config_files(declared, tokens.options);
  const Selection selection = select_options(std::move(merged.options));
  note_style(selection, style);
  if (merged.fault) throw Error{*merged.fault};
  given.action = selection.action;
  for (const GivenOption& option : selection.options) apply(option);
  if (given.help) return PrintCommand{help_text(program, given.shows_all_options)};
  if (given.version) return PrintCommand{version_text(program)};

  if (tokens.rejected) {
    const std::string why = explain_rejection(declared, argv);
    const std::string hint = hint_for_unknown(declared, tokens.unknown_word, "--");
    if (style.log_format == report::LogFormat::json) throw usage_error(why, program, hint);
    fmt::print(stderr, "{}\n", why);  // pg_recvlogical prints this without "error:".
    throw usage_error("", program, hint);
  }
  if (!tokens.operands.empty()) {
    throw usage_error(
        fmt::format("too many command-line arguments (first is \"{}\")", tokens.operands.front()),
        program,
        given.action == Action::watch ? "Name the database with -d, and tables with --table." : "");
  }
  given.output.filter.lacks_history =
      selection.lacks_feeds_state && stream_actions.has(given.action);
  fill_in(given);
  if (const auto [message, hint] = broken_rule(selection, given); !message.empty())
    throw usage_error(message, program, hint.empty() ? hint_of_origin(selection, given) : hint);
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
