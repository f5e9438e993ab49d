#include "walcat/cli/rules.hpp"

#include <algorithm>
#include <initializer_list>

#include "walcat/plugin/plugin.hpp"

namespace walcat::cli {
namespace {

constexpr const char* other_formats = "The formats debezium and pretty can do it too.";

struct Rule {
  bool broken;
  std::string message;
  std::string hint;
};

Violation first_broken(std::initializer_list<Rule> rules) {
  const auto* const rule = std::ranges::find(rules, true, &Rule::broken);
  return rule != rules.end() ? Violation{rule->message, rule->hint} : Violation{};
}

// It comes first, because the other rules would speak of the options that --watch stands for.
Violation broken_watch_rule(const Arguments& given) {
  const StreamSettings& stream = given.stream;
  const pg::SlotSettings& slot = given.new_slot;
  if (!given.watch) return {};
  return first_broken({
      {given.drop || given.cares_for_slots() || !given.reloads.empty(),
       "--watch cannot be combined with another action"},
      {stream.start || stream.exactly_once || slot.if_not_exists || slot.failover,
       "--watch makes a temporary slot, so it cannot be used with --startpos, --exactly-once, "
       "--if-not-exists or --enable-failover",
       "To look at what a slot holds, use --start --peek --format=pretty."},
  });
}

// In pg_recvlogical's order.
Violation broken_original_rule(const Arguments& given) {
  const StreamSettings& stream = given.stream;
  const bool cares = given.cares_for_slots();
  return first_broken({
      {!given.slot && !cares && !given.new_slot.temporary && !given.only_publishes(),
       "no slot specified",
       "Name one with --slot. To see changes as they happen, --watch needs none."},
      {given.start && !given.file && !given.to_kafka() && !given.exec && !cares,
       "no target file specified",
       "Give --file=FILE. For standard output, give --format=json or --format=pretty."},
      {!given.drop && !cares && !given.connection.database, "no database specified"},
      {!given.drop && !given.create && !given.start && !cares && given.reloads.empty() &&
           !given.only_publishes(),
       "at least one action needs to be specified", "To stream, add --start."},
      {given.drop && (given.create || given.start),
       "cannot use --create-slot or --start together with --drop-slot"},
      {stream.start && (given.create || given.drop),
       "cannot use --create-slot or --drop-slot together with --startpos"},
      {stream.end && !given.start, "--endpos may only be specified with --start"},
      {given.new_slot.two_phase && !given.create,
       "--enable-two-phase may only be specified with --create-slot"},
      {given.new_slot.failover && !given.create,
       "--enable-failover may only be specified with --create-slot"},
  });
}

Violation broken_slot_care_rule(const Arguments& given) {
  const slots::PruneSettings& prune = given.pruning;
  const slots::CheckSettings& check = given.checking;
  const std::initializer_list<bool> actions{given.list, given.prune, given.check,
                                            given.create || given.start || given.drop};
  const bool cares = given.cares_for_slots();
  return first_broken({
      {std::ranges::count(actions, true) > 1,
       "--list-slots, --prune-slots and --check cannot be combined with another action"},
      {cares && (given.file || given.stream.start || !given.output.options.empty() ||
                 given.create_publication),
       "--file, --startpos, --option and --create-publication are for streaming, not for this "
       "action"},
      {cares && !given.output.is_raw() && given.output.format != "json",
       "this action has --format=json, but not --format=" + given.output.format},
      {(given.list || given.prune) && (given.output.filter || !given.output.publications.empty() ||
                                       given.new_slot.plugin_is_named),
       "slots are chosen by --slot, not by --plugin, --publication or filters"},
      {given.prune && !given.slot, "--prune-slots needs a pattern in --slot; '*' is for all"},
      {given.prune && !prune.inactive_for && !prune.invalidated,
       "--prune-slots needs --inactive-for or --invalidated; size alone would drop a consumer that "
       "is only reconnecting"},
      {!given.prune && (prune.inactive_for || prune.invalidated || prune.retaining),
       "--inactive-for, --invalidated and --retaining may only be specified with --prune-slots"},
      {!given.prune && !given.list && !check.checks_inactivity() && !given.start &&
           !given.state_file.empty(),
       "--state-file may only be specified with --start, --prune-slots or --list-slots, or with "
       "--warn-inactive or --crit-inactive"},
      {!given.excluded_slots.empty() && (!cares || (given.check && given.slot)),
       "--exclude-slot may only be specified with --list-slots, --prune-slots, or --check for all "
       "slots"},
      {given.dry_run && !cares && !given.only_publishes(),
       "--dry-run cannot be used with --create-slot, --start or --drop-slot"},
      {!given.check && (check.warn_retaining || check.crit_retaining),
       "--warn-retaining and --crit-retaining may only be specified with --check"},
      {check.crit_retaining && check.warn_retaining > check.crit_retaining,
       "--warn-retaining is above --crit-retaining"},
      {!given.check && check.checks_inactivity(),
       "--warn-inactive and --crit-inactive may only be specified with --check"},
      {check.crit_inactive && check.warn_inactive > check.crit_inactive,
       "--warn-inactive is above --crit-inactive"},
      {!given.drop && (given.dropping.if_exists || given.dropping.force),
       "--if-exists and --force may only be specified with --drop-slot"},
  });
}

Violation broken_delivery_rule(const Arguments& given) {
  const StreamSettings& stream = given.stream;
  const pg::SlotSettings& slot = given.new_slot;
  const bool rotates = static_cast<bool>(stream.rotation);
  const bool to_stdout = given.file == "-";
  const bool snapshots = stream.snapshot && !given.check;
  return first_broken({
      {stream.exactly_once && !given.start, "--exactly-once may only be specified with --start"},
      {given.stall_timeout && !given.start, "--stall-timeout may only be specified with --start"},
      {stream.jobs > 0 && !given.start, "--jobs may only be specified with --start"},
      {(stream.monitoring.progress.value_or(false) || !stream.monitoring.metrics_address.empty()) &&
           !given.start,
       "--progress and --metrics-listen may only be specified with --start"},
      {rotates && !given.start,
       "--rotate-size and --rotate-interval may only be specified with --start"},
      {(stream.drain || stream.peek) && !given.start,
       "--drain and --peek may only be specified with --start"},
      {snapshots && !(given.create && given.start),
       "--snapshot needs --create-slot and --start: only a new slot has one"},
      {snapshots && given.output.format == raw_format,
       "--snapshot needs --format=json or --format=wal2json: a plugin cannot show existing rows",
       other_formats},
      {snapshots && slot.two_phase,
       "--snapshot cannot be used with --enable-two-phase, which a slot loses when it is copied"},
      {snapshots && stream.peek && !slot.temporary,
       "--snapshot with --peek needs --temporary, or the peek would use up the slot's only "
       "snapshot"},
      {stream.drain && stream.peek, "--drain confirms and --peek does not, so give one of them"},
      {stream.peek && stream.exactly_once,
       "--peek cannot be used with --exactly-once, which has to confirm"},
      {slot.temporary && !(given.create && given.start),
       "--temporary needs --create-slot and --start"},
      {slot.temporary && (stream.exactly_once || slot.if_not_exists || slot.failover),
       "--temporary cannot be used with --exactly-once, --if-not-exists or --enable-failover, "
       "which are for a slot that lasts"},
      {stream.accepted_gap && !stream.exactly_once,
       "--accept-gap may only be specified with --exactly-once"},
      {stream.exactly_once && given.output.format == "pretty",
       "--exactly-once cannot be used with --format=pretty, whose lines can come out differently "
       "the next time"},
      {stream.exactly_once && to_stdout, "--exactly-once needs a file, not standard output"},
      {stream.exactly_once && !stream.syncs(),
       "--exactly-once needs its syncs, which --fsync-interval=0 turns off"},
      {rotates && to_stdout,
       "--rotate-size and --rotate-interval need a file, not standard output"},
  });
}

Violation broken_backfill_rule(const Arguments& given) {
  const StreamSettings& stream = given.stream;
  const bool is_on = stream.backfill.is_on && !given.check;
  const bool reloads = !given.reloads.empty();
  const bool has_state_file = given.start && !given.state_file.empty();
  const bool has_next_run = !stream.peek && !given.new_slot.temporary;
  return first_broken({
      {reloads && (given.create || given.start || given.drop || given.cares_for_slots()),
       "--reload cannot be combined with another action: it asks the walcat that reads the slot"},
      {reloads && (given.file || stream.start || !given.output.is_plain() ||
                   !given.output.options.empty()),
       "--reload takes only --slot and the options for connecting"},
      {is_on && !given.start, "--backfill may only be specified with --start or --check"},
      {!stream.backfill.is_on && (stream.backfill.rate != 0 || stream.backfill.reloads_stale),
       "--backfill-rate and --reload-stale may only be specified with --backfill"},
      {is_on && given.output.format != "json" && given.output.format != "debezium",
       "--backfill needs --format=json or --format=debezium"},
      {given.output.row_security && !given.start && !given.check,
       "--enable-row-security may only be specified with --start or --check"},
      {is_on && has_next_run && !stream.exactly_once && !has_state_file,
       "--backfill needs --exactly-once or --state-file, to remember what it has copied"},
      {has_state_file && stream.exactly_once,
       "--state-file cannot be used with --exactly-once, which keeps the progress with the output"},
      {has_state_file && !has_next_run,
       "--state-file cannot be used with --peek or --temporary, which no run continues"},
      {has_state_file && given.file == given.state_file,
       "--state-file and --file name the same file"},
  });
}

Violation broken_kafka_rule(const Arguments& given) {
  const sink::kafka::Settings& kafka = given.kafka;
  const bool used = given.to_kafka();
  return first_broken({
      {!used && (kafka.topic || given.tombstones || kafka.config_file || !kafka.options.empty()),
       "--topic, --tombstones, --kafka-option and --kafka-config may only be specified with "
       "--kafka"},
      {given.tombstones && given.output.format == "debezium",
       "--tombstones cannot be used with --format=debezium, which has tombstones by default",
       "-o tombstones.on.delete=false turns them off."},
      {used && !given.start, "--kafka may only be specified with --start"},
      {used && given.file, "--kafka takes the place of --file, so give one of them"},
      {used && static_cast<bool>(given.stream.rotation),
       "--rotate-size and --rotate-interval need a file, not Kafka"},
  });
}

Violation broken_exec_rule(const Arguments& given) {
  const bool used = given.exec.has_value();
  return first_broken({
      {!used && (given.batch_size || given.exec_timeout),
       "--batch-size and --exec-timeout may only be specified with --exec"},
      {used && !given.start, "--exec may only be specified with --start"},
      {used && (given.file || given.to_kafka()),
       "--exec takes the place of --file and --kafka, so give one of them"},
      {used && static_cast<bool>(given.stream.rotation),
       "--rotate-size and --rotate-interval need a file, not a command"},
      {used && given.stream.exactly_once,
       "--exactly-once cannot be used with --exec, because walcat cannot undo what a command did",
       "With --format=json and a publication, lsn and seq let the command recognise a repeat."},
  });
}

Violation broken_other_rule(const Arguments& given) {
  const OutputSettings& output = given.output;
  return first_broken({
      {given.drop && !output.is_plain(),
       "--format, --publication and filters cannot be used with --drop-slot"},
      {output.filter && !given.start && !given.check && !given.create_publication,
       "filters may only be specified with --start or --create-publication: a slot does not keep "
       "them"},
      {given.create_publication && output.publications.size() != 1,
       "--create-publication needs exactly one --publication"},
      {given.only_publishes() && (given.file || given.stream.start || !output.options.empty()),
       "--file, --startpos and --option are for streaming, so add --start or leave them out"},
      {given.only_publishes() && (output.filter.names_columns() || given.ops),
       "--column, --exclude-column and --op do not go into a publication, so give them to the "
       "command that streams it"},
      {!output.publications.empty() && given.create &&
           given.new_slot.plugin != plugin::name_for_publications,
       "--publication needs the plugin pgoutput, so leave out --plugin"},
      {(output.transactions || output.numbers_as_strings) &&
           (output.format != "json" || given.cares_for_slots()),
       "--transactions and --numbers-as-strings may only be specified for a stream with "
       "--format=json"},
      {(output.schema_changes || output.values != change::Values::built_in) &&
           (output.format != "json" || given.cares_for_slots()),
       "--schema-changes and --values may only be specified for a stream with --format=json"},
      {!given.connection.encoding.empty() && given.start && output.is_plain(),
       "--encoding has no effect on raw output without a filter, which is not converted"},
      {output.filter.is_strict && !given.start && !given.create_publication,
       "--strict may only be specified with --start or --create-publication"},
      {!output.filter.columns.empty() && output.format == raw_format && !given.check,
       "--column needs --format=json or --format=wal2json", other_formats},
      {!output.filter.excluded_columns.empty() && output.format == raw_format && !given.check,
       "--exclude-column needs --format=json or --format=wal2json", other_formats},
      {!output.filter.keys.empty() && (output.format == raw_format || !given.start) && !given.check,
       "--key may only be specified for a stream with a --format"},
      {!output.filter.kept_tables.empty() && output.filter.excluded_tables.empty(),
       "--keep-table may only be specified with --exclude-table"},
      {!output.filter.kept_columns.empty() && output.filter.excluded_columns.empty(),
       "--keep-column may only be specified with --exclude-column"},
      {!given.connection.password_command.empty() &&
           given.connection.prompt == pg::ConnectionSettings::Prompt::forced,
       "--password-command takes the place of --password, so give one of them"},
  });
}

}  // namespace

Violation broken_rule(const Arguments& given) {
  for (const auto rules :
       {broken_watch_rule, broken_original_rule, broken_slot_care_rule, broken_kafka_rule,
        broken_exec_rule, broken_delivery_rule, broken_backfill_rule, broken_other_rule}) {
    if (Violation violation = rules(given); !violation.message.empty()) return violation;
  }
  return {};
}

std::string option_needing_postgresql(const Arguments& given) {
  const StreamSettings& stream = given.stream;
  const OutputSettings& output = given.output;
  // An option comes before those that it implies or needs.
  return first_broken({
                          {given.list, "--list-slots"},
                          {given.prune, "--prune-slots"},
                          {given.check, "--check"},
                          {given.dropping.force, "--force"},
                          {!given.reloads.empty(), "--reload"},
                          {given.watch, "--watch"},
                          {stream.snapshot, "--snapshot"},
                          {stream.backfill.is_on, "--backfill"},
                          {given.new_slot.temporary, "--temporary"},
                          {stream.jobs > 0, "--jobs"},
                          {stream.exactly_once, "--exactly-once"},
                          {!output.publications.empty(), "--publication"},
                          {!output.is_raw(), "--format=" + output.format},
                          {!output.is_plain(), "--table, --exclude-table or --op"},
                      })
      .message;
}

}  // namespace walcat::cli
