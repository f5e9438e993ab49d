#include "walcat/cli/options.hpp"

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/cli/choices.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::cli {
namespace {

using change::Values;
using report::LogFormat;
using Again = Use::Again;
using Handler = std::function<void(Given)>;

constexpr Actions no_actions;
constexpr Actions temporary_actions{Action::temporary, Action::watch};
/// The actions that need to know what a feed copies.
constexpr Actions examining_actions = proof_actions.with({Action::check});
constexpr Actions slot_actions = stream_actions.with({Action::create});

struct Declarer {
  void operator()(std::string_view heading, std::string_view syntax, std::string_view text,
                  Handler handler, Use use = {}) {
    Option& option = options.emplace_back(Option{
        .heading = heading, .text = text, .handler = std::move(handler), .use = std::move(use)});
    option.set_syntax(syntax);
  }

  Options options;
};

Handler set(auto& target, auto value) {
  return [&target, value](Given /*none*/) { target = value; };
}

Handler set(bool& flag) { return set(flag, true); }

Handler store(auto& target) {
  return [&target](Given value) { target = value.text; };
}

Handler store(auto& target, auto parse) {
  return [&target, parse](Given value) { target = parse(value); };
}

Handler append(auto& target, auto parse) {
  return [&target, parse](Given value) { target.push_back(parse(value)); };
}

/// For an option that is acted on before the handlers run.
void store_nothing(Given /*value*/) {}

/// For an option about how a stream is delivered, which is no business of the other actions.
Use for_delivery(Use use = {}) {
  use.actions = stream_actions;
  use.borrowers = no_actions;
  return use;
}

// In pg_recvlogical's order, which shows in the message for an ambiguous abbreviation. That program
// ignores many options where they do not apply, so they belong to more actions than use them.
void declare_original_options(Declarer& add, Arguments& to) {
  using namespace heading;
  using enum Action;
  using Prompt = pg::ConnectionSettings::Prompt;

  add(streaming, "-f,--file=FILE", "append the stream to FILE; - is standard output",
      store(to.file), {.actions = slot_actions.with({drop}), .borrowers = no_actions});
  add(streaming, "-F,--fsync-interval=SECS", "sync the file this often; 0 never (default 10)",
      store(to.stream.fsync_interval, interval), {.borrowers = no_actions});
  add(streaming, "-n,--no-loop", "exit instead of reconnecting", set(to.stream.loop, false),
      {.borrowers = no_actions});
  add(creating, "--enable-failover", "let standbys keep a copy of the slot (17+)",
      set(to.new_slot.failover), {.actions = {create, start, peek}, .borrowers = {create}});
  add(creating, "-t,--enable-two-phase,--two-phase",
      "decode transactions as they are prepared (15+)", set(to.new_slot.two_phase),
      {.actions = slot_actions, .borrowers = {create}});
  add(general, "-v,--verbose", "say what is being done", set(to.verbose));
  add(general, "-V,--version", "print the version", set(to.version));
  add(general, "-?,--help[=all]", "print the common options, or all", [&](Given value) {
    to.help = true;
    to.shows_all_options = lower_case(trim(value.text)) == "all";
    if (!to.shows_all_options && !value.text.empty()) throw value.invalid("Give --help=all.");
  });
  add(connecting, "-d,--dbname=DBNAME", "database name, connection string or URI",
      store(to.connection.database));
  add(connecting, "-h,--host=HOST", "server's host, or the folder of its socket",
      store(to.connection.host));
  add(connecting, "-p,--port=PORT", "server's port", store(to.connection.port));
  add(connecting, "-U,--username=NAME", "role to connect as", store(to.connection.user));
  add(connecting, "-w,--no-password", "fail rather than ask for a password",
      set(to.connection.prompt, Prompt::forbidden));
  add(connecting, "-W,--password", "ask for a password before connecting",
      set(to.connection.prompt, Prompt::forced));
  add(streaming, "-I,--startpos=LSN", "skip transactions that commit before LSN",
      [&](Given value) { to.stream.start = position(value, "start"); },
      {.actions = {start, peek}, .borrowers = no_actions});
  add(
      streaming, "-E,--endpos=LSN", "exit when the stream reaches LSN",
      [&](Given value) { to.stream.end = position(value, "end"); }, for_delivery());
  add(streaming, "-o,--option=NAME[=VALUE]", "an option for the plugin; repeatable",
      append(to.output.options, plugin_option),
      {.actions = slot_actions.with({drop}),
       .borrowers = {create, peek, temporary},
       .again = Again::adds});
  add(creating, "-P,--plugin=PLUGIN", "output plugin (default test_decoding)",
      [&](Given value) {
        to.new_slot.plugin = value.text;
        to.new_slot.plugin_is_named = true;
      },
      {.actions = Actions::all().without({list, prune}),
       .borrowers = Actions::all().without({watch})});
  add(streaming, "-s,--status-interval=SECS", "confirm this often; 0 if asked (default 10)",
      store(to.stream.status_interval, interval), {.borrowers = no_actions});
  add(actions, "-S,--slot=SLOT", "the replication slot to act on", store(to.slot),
      {.borrowers = Actions::all().without(temporary_actions.with({prune}))});
  add(actions, "--create-slot", "create the slot", set(to.create),
      {.actions = slot_actions, .borrowers = {create}, .asks_for = create});
  add(actions, "--start", "stream the slot's changes", set(to.start),
      for_delivery({.asks_for = start}));
  add(actions, "--drop-slot", "drop the slot", set(to.drop), {.actions = {drop}, .asks_for = drop});
  add(creating, "--if-not-exists", "accept a slot that is already there",
      set(to.new_slot.if_not_exists),
      {.actions = Actions::all().without(temporary_actions), .borrowers = {create}});
}

void declare_general_options(Declarer& add, Arguments& to) {
  using namespace heading;
  using enum Action;

  add(actions, "--to=DESTINATION", "copy to file:, kafka:, duckdb: or postgresql://",
      store(to.destination, destination),
      {.actions = Actions::all().without({temporary}),
       .borrowers = Actions::all().without({watch}),
       .refused_by = {temporary},
       .asks_for = start,
       .is_common = true});
  add(actions, "--watch", "show changes as they happen, with no set-up", store_nothing,
      {.actions = {watch}, .asks_for = watch, .is_common = true});
  add(actions, "--drain", "deliver what is committed by now, and exit", set(to.stream.drain),
      for_delivery({.asks_for = start, .is_common = true}));
  add(actions, "--peek", "show what the slot holds, and leave it there", set(to.stream.peek),
      {.actions = stream_actions.without({start}), .asks_for = peek, .is_common = true});
  add(connecting, "--password-command=COMMAND",
      "run this for each connection; it prints the password",
      store(to.connection.password_command, shell_command));
  add(general, "--config=FILE", "read long options from FILE, as name = value", store_nothing,
      {.is_common = true});
}

void declare_filter_options(Declarer& add, Arguments& to) {
  using heading::output;
  change::FilterSettings& filter = to.output.filter;
  constexpr Actions filtering = feed_actions.with(examining_actions);
  // A publication that walcat makes chooses only tables.
  constexpr Actions after_publishing = filtering.without({Action::publish});
  constexpr auto has_rows = &format::Abilities::has_rows;
  const auto tables = [](PatternSet& patterns) -> Handler {
    return [&patterns](Given value) { add_patterns(value, "[SCHEMA.]TABLE", patterns); };
  };
  const auto columns = [](PatternSet& patterns) -> Handler {
    return [&patterns](Given value) { add_patterns(value, "[[SCHEMA.]TABLE.]COLUMN", patterns); };
  };

  add(output, "--publication=NAME", "read this publication with pgoutput; repeatable",
      append(to.output.publications, publication),
      {.actions = filtering, .again = Again::adds_in_layer, .is_common = true});
  add(output, "--create-publication", "create the publication for the tables that match",
      set(to.create_publication),
      {.actions = feed_actions,
       .borrowers = {Action::publish, Action::create},
       .asks_for = Action::publish,
       .is_common = true});
  add(output, "--table=GLOB", "only these tables, with partitions; repeatable",
      tables(filter.tables),
      {.actions = filtering, .again = Again::adds_in_layer, .is_common = true});
  // Exclusions always add up, so that a command line cannot show what a file protects.
  add(output, "--exclude-table=GLOB", "not these tables; repeatable",
      tables(filter.excluded_tables), {.actions = filtering, .again = Again::adds});
  add(output, "--keep-table=GLOB", "these tables inherit no exclusion; repeatable",
      tables(filter.kept_tables),
      {.actions = filtering,
       .again = Again::adds_in_layer,
       .needs = {{"--exclude-table", [&] { return !filter.excluded_tables.empty(); }}}});
  add(output, "--column=GLOB", "only these [TABLE.]COLUMNs; repeatable", columns(filter.columns),
      {.actions = after_publishing, .again = Again::adds_in_layer, .needs_of_format = has_rows});
  add(output, "--exclude-column=GLOB", "not these [TABLE.]COLUMNs; repeatable",
      columns(filter.excluded_columns),
      {.actions = after_publishing,
       .again = Again::adds,
       .needs_of_format = has_rows,
       .is_common = true});
  add(output, "--mask=GLOB=HOW", "mask columns: hash, email, null or const:TEXT; repeatable",
      [&](Given value) { add_mask(value, filter.masks); },
      {.actions = after_publishing, .again = Again::adds, .needs_of_format = has_rows});
  add(output, "--mask-key-file=FILE", "the secret for the masks hash and email",
      store(filter.mask_key, mask_key),
      {.actions = after_publishing, .needs = {{"--mask", [&] { return !filter.masks.empty(); }}}});
  add(output, "--keep-column=GLOB", "these inherit no exclusion or mask; repeatable",
      columns(filter.kept_columns),
      {.actions = after_publishing,
       .again = Again::adds_in_layer,
       .needs = {{"--exclude-column or --mask", [&] { return filter.guards_columns(); }}}});
  add(output, "--key=TABLE:COLUMNS", "these columns identify a row; repeatable",
      append(filter.keys, vouched_key),
      {.actions = stream_actions.with(examining_actions),
       .again = Again::adds_in_layer,
       .needs_of_format = has_rows});
  add(output, "--op=LIST", "only insert, update, delete, truncate, message",
      [&](Given value) { add_ops(value, to.ops ? *to.ops : to.ops.emplace()); },
      {.actions = after_publishing, .again = Again::adds_in_layer});
  add(output, "--strict", "fail if a pattern matches nothing, or output may be wrong",
      set(filter.is_strict), {.actions = feed_actions, .borrowers = {Action::publish}});
}

void declare_format_options(Declarer& add, Arguments& to) {
  using heading::output;
  constexpr Actions borrowers = feed_actions.without({Action::watch});
  const std::string formats = fmt::to_string(fmt::join(format_names(), "|"));
  const Use adjusts{.actions = feed_actions,
                    .borrowers = borrowers,
                    .needs_of_format = &format::Abilities::is_adjustable};

  add(output, "--format=" + formats, "what to write; raw is the plugin's own output",
      [&to, formats](Given value) { to.format = choice(value, formats); },
      {.borrowers = borrowers, .is_common = true});
  add(output, "--encoding=NAME", "the encoding that a SQL_ASCII database holds",
      [&](Given value) { to.connection.encoding = pg::encoding_named(value.text); });
  add(output, "--schema-changes", "json: describe each table, and again when it changes",
      set(to.output.schema_changes),
      {.actions = feed_actions,
       .borrowers = borrowers,
       .needs_of_format = &format::Abilities::shows_schema_changes});
  add(
      output, "--values=json|text", "json: all values as to_jsonb() has them, or as text",
      [&](Given value) {
        to.output.values = choice(value, "json|text") == "json" ? Values::json : Values::text;
      },
      adjusts);
  add(output, "--transactions", "json: add begin and commit lines", set(to.output.transactions),
      adjusts);
  add(output, "--numbers-as-strings", "json: quote bigint and numeric values",
      set(to.output.numbers_as_strings), adjusts);
}

void declare_delivery_options(Declarer& add, Arguments& to) {
  using heading::delivery;
  sink::RotationSettings& rotation = to.stream.rotation;
  constexpr auto rotates = &sink::Abilities::rotates;

  add(delivery, "--exactly-once", "no gaps and no repeats, even through crashes",
      set(to.stream.exactly_once),
      {.actions = {Action::start},
       .needs_of_format = &format::Abilities::is_repeatable,
       .needs_of_output = &sink::Abilities::exactly_once});
  add(delivery, "--temporary", "create a slot that goes when walcat does",
      set(to.new_slot.temporary), {.actions = temporary_actions, .asks_for = Action::temporary});
  add(delivery, "--accept-gap=LSN", "go on past the gap that was reported at LSN",
      [&](Given value) { to.stream.accepted_gap = position(value, "gap"); },
      {.actions = {Action::start},
       .needs = {{"--exactly-once", [&] { return to.stream.exactly_once; }}}});
  add(delivery, "--rotate-size=SIZE", "start a new FILE at this size, such as 1GB",
      store(rotation.size, size), for_delivery({.needs_of_output = rotates}));
  add(delivery, "--rotate-interval=TIME", "start a new FILE at this age, such as 1h",
      store(rotation.interval, duration), for_delivery({.needs_of_output = rotates}));
  add(delivery, "--rotate-keep=LIMIT", "keep only N rotated files, or each for a TIME",
      store(rotation.retention, retention),
      for_delivery({.needs_of_output = rotates,
                    .needs = {{"--rotate-size or --rotate-interval",
                               [&] { return static_cast<bool>(rotation); }}}}));
  add(delivery, "--stall-timeout=TIME", "disconnect while output is stuck (default 60s; 0 never)",
      store(to.stall_timeout, duration), for_delivery());
  add(delivery, "--spool-size=SIZE", "disk space for open transactions (default 16GB; 0 none)",
      store(to.stream.spool_size, size), for_delivery());
  add(delivery, "--jobs=N", "decode a large backlog on up to N connections",
      store(to.stream.jobs, jobs), for_delivery());
}

void declare_copying_options(Declarer& add, Arguments& to) {
  using heading::copying;
  using enum Action;
  BackfillSettings& backfill = to.stream.backfill;
  // --check asks whether the role has the rights for the copy.
  constexpr Actions copiers = stream_actions.with({check});
  const Use for_backfill{.actions = copiers,
                         .borrowers = {check},
                         .needs = {{"--backfill", [&] { return backfill.is_on; }}}};

  add(copying, "--backfill", "copy each table's rows while the stream goes on", set(backfill.is_on),
      {.actions = copiers, .borrowers = {check}, .needs_of_format = &format::Abilities::backfills});
  add(copying, "--backfill-rate=ROWS", "read at most this many rows a second",
      store(backfill.rate, row_rate), for_backfill);
  add(copying, "--reload-stale", "copy a table again if DDL has changed its rows",
      set(backfill.reloads_stale), for_backfill);
  add(copying, "--reload=GLOB", "ask the slot's reader to copy these tables again",
      append(to.reloads, table_list),
      {.actions = {reload}, .asks_for = reload, .again = Again::adds_in_layer});
  add(copying, "--replace-rows", "replace the rows that a target's tables have",
      set(to.target.replaces_rows),
      {.actions = {start, check, cutover},
       .borrowers = {check, cutover},
       .needs_of_output = &sink::Abilities::has_tables});
  add(copying, "--state-file=FILE", "for a backfill's progress, or for slots' inactivity",
      [&](Given value) {
        if (value.text.empty()) throw value.invalid();
        to.state_file = value.text;
      },
      {.actions = care_actions.with({start}), .borrowers = no_actions});
  add(copying, "--snapshot", "begin a new slot with all rows, at one point",
      set(to.stream.snapshot),
      {.actions = copiers, .borrowers = {check}, .needs_of_format = &format::Abilities::has_rows});
  add(copying, "--enable-row-security", "copy only the rows that policies show the role",
      set(to.output.row_security),
      {.actions = copiers.with(proof_actions), .borrowers = examining_actions});
}

void declare_proof_options(Declarer& add, Arguments& to) {
  using heading::proving;
  using enum Action;
  add(proving, "--verify", "compare each row of the source and the target", store_nothing,
      {.actions = {verify}, .asks_for = verify});
  add(proving, "--repair", "ask the feed to copy the tables that differ", set(to.repairs),
      {.actions = {verify}});
  add(proving, "--cutover", "finish a move, once the source is quiet", store_nothing,
      {.actions = {cutover}, .asks_for = cutover});
  add(proving, "--no-verify", "cut over without comparing the rows", set(to.verifies, false),
      {.actions = {cutover}});
}

void declare_duckdb_options(Declarer& add, Arguments& to) {
  using heading::duckdb;
  constexpr auto runs_duckdb = &sink::Abilities::runs_duckdb;
  const Use for_lake{.actions = {Action::start, Action::check},
                     .borrowers = {Action::check},
                     .needs_of_output = &sink::Abilities::is_lake};
  add(duckdb, "--every=TIME", "commit a batch this often (default 10s)",
      store(to.stream.fsync_interval, period), for_delivery({.needs_of_output = runs_duckdb}));
  add(duckdb, "--duckdb-memory=SIZE", "the limit of DuckDB's memory (default 1GB)",
      store(to.target.duckdb_memory, size),
      {.actions = {Action::start, Action::verify},
       .borrowers = {Action::verify},
       .needs_of_output = runs_duckdb});
  add(duckdb, "--data-path=PATH", "the folder or s3:// URL for a new lake's files",
      store(to.target.data_path, data_path), for_lake);
  add(duckdb, "--keep-snapshots=TIME", "remove a lake's history after this long",
      store(to.target.snapshot_lifetime, period), for_lake);
}

void declare_kafka_options(Declarer& add, Arguments& to) {
  using heading::kafka;
  constexpr auto has_topics = &sink::Abilities::has_topics;
  const Use for_kafka = for_delivery({.needs_of_output = has_topics});

  add(kafka, "--kafka=BROKERS", "send the stream to HOST:PORT,... and not to a file",
      store(to.kafka.brokers, brokers), for_delivery());
  add(kafka, "--topic=NAME", "the topic (default {slot}.{schema}.{table})",
      store(to.kafka.topic, topic), for_kafka);
  add(kafka, "--tombstones", "add a null value when a key is gone", set(to.tombstones), for_kafka);
  add(
      kafka, "--kafka-option=NAME=VALUE", "a property of librdkafka; repeatable",
      [&](Given value) { to.kafka.options.push_back(value.text); },
      for_delivery({.again = Again::adds, .needs_of_output = has_topics}));
  add(kafka, "--kafka-config=FILE", "librdkafka's properties, one a line; for secrets",
      store(to.kafka.config_file), for_kafka);
}

void declare_exec_options(Declarer& add, Arguments& to) {
  using heading::exec;
  const Use for_batches = for_delivery({.needs_of_output = &sink::Abilities::has_batches});

  add(exec, "--exec=COMMAND", "pass each batch to COMMAND; confirm on status 0",
      store(to.exec, shell_command), for_delivery());
  add(exec, "--batch-size=N", "at most N lines (default 1000), or a size such as 1MB",
      store(to.batch_size, batch_size), for_batches);
  add(exec, "--exec-timeout=TIME", "end COMMAND after this long, and try again",
      store(to.exec_timeout, duration), for_batches);
}

void declare_monitoring_options(Declarer& add, MonitorSettings& to) {
  using heading::monitoring;

  add(monitoring, "--progress", "show rates, lag and the time left on standard error",
      set(to.progress, true), for_delivery());
  add(monitoring, "--no-progress", "show none, even for --drain or --snapshot",
      set(to.progress, false));
  add(monitoring, "--log-format=text|json", "the form of messages (default text)",
      [&](Given value) {
        to.log_format = choice(value, "text|json") == "json" ? LogFormat::json : LogFormat::text;
      },
      {.borrowers = Actions::all().without({Action::watch})});
  add(monitoring, "--metrics-listen=[HOST:]PORT",
      "serve /metrics and /healthz (default host 127.0.0.1)",
      store(to.metrics_address, listen_address), for_delivery());
}

void declare_care_options(Declarer& add, Arguments& to) {
  using heading::care;
  using enum Action;

  add(care, "--list-slots", "show the slots, or those that match --slot", store_nothing,
      {.actions = {list}, .asks_for = list, .is_common = true});
  add(care, "--prune-slots", "drop inactive logical slots that match --slot", store_nothing,
      {.actions = {prune}, .asks_for = prune});
  add(care, "--inactive-for=TIME", "prune those inactive for this long, such as 7d",
      store(to.pruning.inactive_for, inactivity), {.actions = {prune}});
  add(care, "--invalidated", "prune those that the server has invalidated",
      set(to.pruning.invalidated), {.actions = {prune}});
  add(care, "--retaining=SIZE", "prune only those that keep this much WAL",
      store(to.pruning.retaining, size), {.actions = {prune}});
  add(care, "--exclude-slot=GLOB", "leave these slots out; repeatable",
      [&](Given value) { add_excluded_slots(value, to.excluded_slots); },
      {.actions = care_actions, .refused_by = {drop}, .again = Again::adds});
  add(care, "--dry-run", "only say what would be pruned, published or created", set(to.dry_run),
      {.actions = care_actions.with({publish, start}),
       .refused_by = Actions::all().without({watch})});
  add(care, "--check", "are the server, role and slot fit to stream?", store_nothing,
      {.actions = {check}, .asks_for = check, .is_common = true});
  add(care, "--warn-retaining=SIZE", "--check warns if this much WAL is kept",
      store(to.checking.warn_retaining, size), {.actions = {check}});
  add(care, "--crit-retaining=SIZE", "--check is critical if this much WAL is kept",
      store(to.checking.crit_retaining, size), {.actions = {check}});
  add(care, "--warn-inactive=TIME", "--check warns if a slot is unread for this long",
      store(to.checking.warn_inactive, duration), {.actions = {check}});
  add(care, "--crit-inactive=TIME", "--check is critical after this long",
      store(to.checking.crit_inactive, duration), {.actions = {check}});
  add(care, "--if-exists", "--drop-slot accepts a slot that is not there",
      set(to.dropping.if_exists), {.actions = {drop}});
  add(care, "--force", "--drop-slot ends the slot's holder first", set(to.dropping.force),
      {.actions = {drop}});
}

}  // namespace

Options declare_options(Arguments& arguments) {
  Declarer add;
  declare_original_options(add, arguments);
  for (Option& option : add.options) option.is_original = true;
  declare_general_options(add, arguments);
  declare_filter_options(add, arguments);
  declare_format_options(add, arguments);
  declare_delivery_options(add, arguments);
  declare_copying_options(add, arguments);
  declare_proof_options(add, arguments);
  declare_duckdb_options(add, arguments);
  declare_kafka_options(add, arguments);
  declare_exec_options(add, arguments);
  declare_monitoring_options(add, arguments.stream.monitoring);
  declare_care_options(add, arguments);
  return std::move(add.options);
}

}  // namespace walcat::cli
