#include "walcat/cli/options.hpp"

#include <CLI/CLI.hpp>

#include "walcat/base/text.hpp"
#include "walcat/cli/option_values.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::cli {
namespace {

using change::Values;
using report::LogFormat;
using Text = const std::string&;
using Handler = std::function<void(Given)>;

/// Declares options whose handlers run in the order of the command line, on unaltered text.
struct Declarer {
  void flag(Text group, Text names, Text help, std::function<void()> handler) {
    app.add_flag_callback(names, std::move(handler), help)->group(group)->trigger_on_parse();
  }
  void flag(Text group, Text names, Text help, bool& target) {
    flag(group, names, help, [&target] { target = true; });
  }
  CLI::Option* value(Text group, Text names, Text placeholder, Text help, const Handler& handler) {
    std::string option = names;
    std::ranges::replace(option, ',', '/');
    const CLI::callback_t callback = [option, handler](const CLI::results_t& values) {
      handler({option, values.back()});
      return true;
    };
    return app.add_option(names, callback, help)
        ->type_name(placeholder)
        ->group(group)
        ->trigger_on_parse();
  }
  /// For an option whose values add up, where `value` is for one whose last value wins.
  void repeatable(Text group, Text names, Text placeholder, Text help, const Handler& handler) {
    value(group, names, placeholder, help, handler)->take_all();
  }

  CLI::App& app;
};

Handler store(auto& target) {
  return [&target](Given value) { target = value.text; };
}

Handler store(auto& target, auto parse) {
  return [&target, parse](Given value) { target = parse(value); };
}

Handler add_to(PatternSet& patterns, std::string_view shape) {
  return [&patterns, shape](Given value) { add_patterns(value, shape, patterns); };
}

// In pg_recvlogical's order, which shows in the message for an ambiguous abbreviation.
void declare_original_options(Declarer& add, Arguments& to) {
  using namespace group;
  using Prompt = pg::ConnectionSettings::Prompt;

  add.value(streaming, "-f,--file", "FILE", "append the stream to FILE; - is standard output",
            store(to.file));
  add.value(streaming, "-F,--fsync-interval", "SECS",
            "sync the file this often; 0 never does (default 10)",
            store(to.stream.fsync_interval, interval));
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
            store(to.connection.database));
  add.value(connecting, "-h,--host", "HOST", "server's host, or the folder of its socket",
            store(to.connection.host));
  add.value(connecting, "-p,--port", "PORT", "server's port", store(to.connection.port));
  add.value(connecting, "-U,--username", "NAME", "role to connect as", store(to.connection.user));
  add.flag(connecting, "-w,--no-password", "fail rather than ask for a password",
           [&] { to.connection.prompt = Prompt::forbidden; });
  add.flag(connecting, "-W,--password", "ask for a password before connecting",
           [&] { to.connection.prompt = Prompt::forced; });
  add.value(streaming, "-I,--startpos", "LSN", "skip transactions that commit before LSN",
            [&](Given value) { to.stream.start = position(value, "start"); });
  add.value(streaming, "-E,--endpos", "LSN", "exit when the stream reaches LSN",
            [&](Given value) { to.stream.end = position(value, "end"); });
  add.repeatable(streaming, "-o,--option", "NAME[=VALUE]", "an option for the plugin; repeatable",
                 [&](Given value) { to.output.options.push_back(plugin_option(value)); });
  add.value(creating, "-P,--plugin", "PLUGIN", "output plugin (default test_decoding)",
            [&](Given value) {
              to.new_slot.plugin = value.text;
              to.new_slot.plugin_is_named = true;
            });
  add.value(streaming, "-s,--status-interval", "SECS",
            "confirm this often; 0 only when asked (default 10)",
            store(to.stream.status_interval, interval));
  add.value(actions, "-S,--slot", "SLOT", "the replication slot to act on", store(to.slot));
  add.flag(actions, "--create-slot", "create the slot", to.create);
  add.flag(actions, "--start", "stream the slot's changes", to.start);
  add.flag(actions, "--drop-slot", "drop the slot", to.drop);
  add.flag(creating, "--if-not-exists", "accept a slot that is already there",
           to.new_slot.if_not_exists);
}

void declare_general_options(Declarer& add, Arguments& to) {
  add.flag(group::actions, "--watch", "show changes as they happen, with no set-up", to.watch);
  add.value(group::connecting, "--password-command", "COMMAND",
            "run this for each connection; it prints the password",
            store(to.connection.password_command, shell_command));
  // The files are read before any option is parsed.
  add.value(group::general, "--config", "FILE", "read long options from FILE, as name = value",
            [](Given /*value*/) {});
}

void declare_output_options(Declarer& add, Arguments& to) {
  using group::output;
  change::FilterSettings& filter = to.output.filter;

  add.value(output, "--format", format_choices,
            "what to write; raw, the default, is the plugin's output",
            [&](Given value) { to.format = choice(value, format_choices); });
  add.repeatable(output, "--publication", "NAME", "read this publication with pgoutput; repeatable",
                 [&](Given value) { to.output.publications.push_back(publication(value)); });
  add.flag(output, "--create-publication", "create the publication for the tables that match",
           to.create_publication);
  add.repeatable(output, "--table", "GLOB", "only these tables and their partitions; repeatable",
                 add_to(filter.tables, "[SCHEMA.]TABLE"));
  add.repeatable(output, "--exclude-table", "GLOB", "not these tables; repeatable",
                 add_to(filter.excluded_tables, "[SCHEMA.]TABLE"));
  add.repeatable(output, "--keep-table", "GLOB", "these tables inherit no exclusion; repeatable",
                 add_to(filter.kept_tables, "[SCHEMA.]TABLE"));
  add.repeatable(output, "--column", "GLOB", "only these [TABLE.]COLUMNs; repeatable",
                 add_to(filter.columns, "[[SCHEMA.]TABLE.]COLUMN"));
  add.repeatable(output, "--exclude-column", "GLOB", "not these [TABLE.]COLUMNs; repeatable",
                 add_to(filter.excluded_columns, "[[SCHEMA.]TABLE.]COLUMN"));
  add.repeatable(output, "--keep-column", "GLOB", "these columns inherit no exclusion; repeatable",
                 add_to(filter.kept_columns, "[[SCHEMA.]TABLE.]COLUMN"));
  add.repeatable(output, "--key", "TABLE:COLUMNS", "these columns identify a row; repeatable",
                 [&](Given value) { filter.keys.push_back(vouched_key(value)); });
  add.repeatable(output, "--op", "LIST", "only insert, update, delete, truncate, message",
                 [&](Given value) { add_ops(value, to.ops ? *to.ops : to.ops.emplace()); });
  add.flag(output, "--strict", "fail if a pattern matches nothing, or output may be wrong",
           filter.is_strict);
  add.value(output, "--encoding", "NAME", "the encoding that a SQL_ASCII database holds",
            [&](Given value) { to.connection.encoding = pg::encoding_named(value.text); });
  add.flag(output, "--schema-changes", "json: describe each table, and again when it changes",
           to.output.schema_changes);
  add.value(output, "--values", "json|text", "json: all values as to_jsonb() has them, or as text",
            [&](Given value) {
              to.output.values = choice(value, "json|text") == "json" ? Values::json : Values::text;
            });
  add.flag(output, "--transactions", "json: add begin and commit lines", to.output.transactions);
  add.flag(output, "--numbers-as-strings", "json: quote bigint and numeric values",
           to.output.numbers_as_strings);
}

void declare_delivery_options(Declarer& add, Arguments& to) {
  using group::delivery;

  add.flag(delivery, "--exactly-once", "no gaps and no repeats, even through crashes",
           to.stream.exactly_once);
  add.flag(delivery, "--drain", "deliver what is committed by now, confirm it and exit",
           to.stream.drain);
  add.flag(delivery, "--peek", "as --drain, but confirm nothing", to.stream.peek);
  add.flag(delivery, "--temporary", "create a slot that goes when walcat does",
           to.new_slot.temporary);
  add.value(delivery, "--accept-gap", "LSN", "go on past the gap that was reported at LSN",
            [&](Given value) { to.stream.accepted_gap = position(value, "gap"); });
  add.value(delivery, "--rotate-size", "SIZE", "start a new FILE at this size, such as 1GB",
            store(to.stream.rotation.size, size));
  add.value(delivery, "--rotate-interval", "TIME", "start a new FILE at this age, such as 1h",
            store(to.stream.rotation.interval, duration));
  add.value(delivery, "--stall-timeout", "TIME",
            "disconnect while output is stuck (default 60s; 0 never)",
            store(to.stall_timeout, duration));
  add.value(delivery, "--jobs", "N", "decode a large backlog on up to N connections",
            store(to.stream.jobs, jobs));
}

void declare_copying_options(Declarer& add, Arguments& to) {
  using group::copying;
  BackfillSettings& backfill = to.stream.backfill;
  add.flag(copying, "--backfill", "copy each table's rows while the stream goes on",
           backfill.is_on);
  add.value(copying, "--backfill-rate", "ROWS", "read at most this many rows a second",
            [&](Given value) {
              backfill.rate = parse_number<std::uint32_t>(trim(value.text)).value_or(0);
              if (backfill.rate == 0)
                throw value.invalid("Give a whole number of rows, such as 10000.");
            });
  add.flag(copying, "--reload-stale", "copy a table again if DDL has changed its rows",
           backfill.reloads_stale);
  add.repeatable(copying, "--reload", "GLOB", "ask the slot's reader to copy these tables again",
                 [&](Given value) {
                   PatternSet checked;
                   add_patterns(value, "[SCHEMA.]TABLE", checked);
                   to.reloads.push_back(value.text);
                 });
  add.value(copying, "--state-file", "FILE", "for a backfill's progress, or for slots' inactivity",
            [&](Given value) {
              if (value.text.empty()) throw value.invalid();
              to.state_file = value.text;
            });
  add.flag(copying, "--snapshot", "begin a new slot with all rows, at one point",
           to.stream.snapshot);
  add.flag(copying, "--enable-row-security", "copy only the rows that policies show the role",
           to.output.row_security);
}

void declare_kafka_options(Declarer& add, Arguments& arguments) {
  using group::kafka;
  sink::kafka::Settings& to = arguments.kafka;

  add.value(kafka, "--kafka", "BROKERS", "send the stream to HOST:PORT,... and not to a file",
            [&](Given value) {
              to.brokers = trim(value.text);
              if (to.brokers.find_first_not_of(", ") == std::string::npos)
                throw value.invalid("Give HOST:PORT, or several with commas.");
            });
  add.value(kafka, "--topic", "NAME", "the topic (default {slot}.{schema}.{table})",
            [&](Given value) {
              to.topic = sink::kafka::TopicTemplate::parse(value.text);
              if (to.topic) return;
              throw value.invalid(
                  "Give up to 249 letters, digits, dots, hyphens and underscores, with any "
                  "of {slot}, {schema} and {table}.");
            });
  add.flag(kafka, "--tombstones", "add a null value when a key is gone", arguments.tombstones);
  add.repeatable(kafka, "--kafka-option", "NAME=VALUE", "a property of librdkafka; repeatable",
                 [&](Given value) { to.options.push_back(value.text); });
  add.value(kafka, "--kafka-config", "FILE", "librdkafka's properties, one a line; for secrets",
            store(to.config_file));
}

void declare_exec_options(Declarer& add, Arguments& to) {
  using group::exec;

  add.value(exec, "--exec", "COMMAND", "pass each batch to COMMAND; confirm it on status 0",
            store(to.exec, shell_command));
  add.value(exec, "--batch-size", "N", "at most N lines (default 1000), or a size such as 1MB",
            store(to.batch_size, batch_size));
  add.value(exec, "--exec-timeout", "TIME", "end COMMAND after this long, and try again",
            store(to.exec_timeout, duration));
}

void declare_monitoring_options(Declarer& add, MonitorSettings& to) {
  using group::monitoring;

  add.flag(monitoring, "--progress", "show rates, lag and the time left on standard error",
           [&] { to.progress = true; });
  add.flag(monitoring, "--no-progress", "show none, even for --drain or --snapshot",
           [&] { to.progress = false; });
  add.value(monitoring, "--log-format", "text|json", "the form of messages (default text)",
            [&](Given value) {
              to.log_format =
                  choice(value, "text|json") == "json" ? LogFormat::json : LogFormat::text;
            });
  add.value(monitoring, "--metrics-listen", "[HOST:]PORT",
            "serve /metrics and /healthz (default host 127.0.0.1)",
            store(to.metrics_address, listen_address));
}

void declare_care_options(Declarer& add, Arguments& to) {
  using group::care;
  slots::PruneSettings& prune = to.pruning;

  add.flag(care, "--list-slots", "show the slots, or those that match --slot", to.list);
  add.flag(care, "--prune-slots", "drop inactive logical slots that match --slot", to.prune);
  add.value(care, "--inactive-for", "TIME", "prune those inactive for this long, such as 7d",
            store(prune.inactive_for, inactivity));
  add.flag(care, "--invalidated", "prune those that the server has invalidated", prune.invalidated);
  add.value(care, "--retaining", "SIZE", "prune only those that keep this much WAL",
            store(prune.retaining, size));
  add.repeatable(care, "--exclude-slot", "GLOB", "leave these slots out; repeatable",
                 [&](Given value) { add_excluded_slots(value, to.excluded_slots); });
  add.flag(care, "--dry-run", "only say what would be pruned, or published", to.dry_run);
  add.flag(care, "--check", "are the server, role and slot fit to stream?", to.check);
  add.value(care, "--warn-retaining", "SIZE", "--check warns if this much WAL is kept",
            store(to.checking.warn_retaining, size));
  add.value(care, "--crit-retaining", "SIZE", "--check is critical if this much WAL is kept",
            store(to.checking.crit_retaining, size));
  add.value(care, "--warn-inactive", "TIME", "--check warns if a slot is unread for this long",
            store(to.checking.warn_inactive, duration));
  add.value(care, "--crit-inactive", "TIME", "--check is critical after this long",
            store(to.checking.crit_inactive, duration));
  add.flag(care, "--if-exists", "--drop-slot accepts a slot that is not there",
           to.dropping.if_exists);
  add.flag(care, "--force", "--drop-slot ends the slot's holder first", to.dropping.force);
}

}  // namespace

OwnOptions declare_options(CLI::App& app, Arguments& arguments) {
  app.set_help_flag();  // CLI11's own help flag would take -h, which is the host.
  Declarer add{app};
  declare_original_options(add, arguments);
  const std::size_t originals = app.get_options().size();
  declare_general_options(add, arguments);
  declare_output_options(add, arguments);
  declare_delivery_options(add, arguments);
  declare_copying_options(add, arguments);
  declare_kafka_options(add, arguments);
  declare_exec_options(add, arguments);
  declare_monitoring_options(add, arguments.stream.monitoring);
  declare_care_options(add, arguments);
  const auto all = app.get_options();
  return {all.begin() + static_cast<std::ptrdiff_t>(originals), all.end()};
}

}  // namespace walcat::cli
