#include "walcat/cli/rules.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>

#include <fmt/format.h>

#include "walcat/cli/choices.hpp"
#include "walcat/plugin/plugin.hpp"

namespace walcat::cli {
namespace {

struct Rule {
  bool broken;
  std::string message;
  std::string hint;
};

Violation first_broken(std::initializer_list<Rule> rules) {
  const auto* const rule = std::ranges::find(rules, true, &Rule::broken);
  return rule != rules.end() ? Violation{rule->message, rule->hint} : Violation{};
}

/// How messages speak of an action.
struct ActionText {
  Action action;
  std::string_view name;
  /// For an option of --start that the action does not have.
  std::string_view hint;
};

constexpr std::string_view temporary_hint =
    "The slot is temporary, and no later run goes on with it. To look at what a lasting slot "
    "holds, use --peek --format=pretty.";

constexpr auto action_texts = std::to_array<ActionText>({
    {Action::create, "--create-slot"},
    {Action::start, "--start"},
    {Action::peek, "--peek", "A peek confirms nothing, and no later run goes on from it."},
    {Action::temporary, "--temporary", temporary_hint},
    {Action::watch, "--watch", temporary_hint},
    {Action::publish, "--create-publication alone", "Give it to the command that streams."},
    {Action::drop, "--drop-slot"},
    {Action::reload, "--reload", "A reload is a request to the walcat that reads the slot."},
    {Action::list, "--list-slots"},
    {Action::prune, "--prune-slots"},
    {Action::check, "--check"},
    {Action::verify, "--verify"},
    {Action::cutover, "--cutover"},
});

Violation misplaced(const Option& option, Action action) {
  const Actions& actions = option.use.actions;
  const bool is_for_start = actions.has(Action::start);
  std::vector<std::string_view> places;
  for (const ActionText& text : action_texts) {
    // To the user, the other kinds of stream are --start too.
    const bool is_kind_of_start = stream_actions.without({Action::start}).has(text.action);
    if (actions.has(text.action) && !(is_for_start && is_kind_of_start))
      places.push_back(text.name);
  }
  if (option.use.asks_for == Action::none && places.size() <= 2 &&
      !(is_for_start && stream_actions.has(action)))
    return {fmt::format("--{} may only be specified with {}", option.name(), either(places))};
  const ActionText& text = *std::ranges::find(action_texts, action, &ActionText::action);
  return {fmt::format("--{} cannot be used with {}", option.name(), text.name),
          std::string{is_for_start ? text.hint : ""}};
}

Violation broken_action_rule(const Selection& selection, const Arguments& given) {
  if (given.action == Action::none) return {};
  // Between pg_recvlogical's own options and actions, its rules and their words decide.
  const bool is_original = Actions{Action::create, Action::start, Action::drop}.has(given.action);
  for (const GivenOption& one : selection.options) {
    const Option& option = *one.option;
    if (!option.use.actions.has(given.action) && !one.is_off() &&
        !(is_original && option.is_original))
      return misplaced(option, given.action);
  }
  return {};
}

// In pg_recvlogical's order.
Violation broken_original_rule(const Selection& /*selection*/, const Arguments& given) {
  const StreamSettings& stream = given.stream;
  const bool cares = given.cares_for_slots();
  return first_broken({
      {!given.slot && !cares && !given.new_slot.temporary && given.action != Action::publish,
       "no slot specified",
       "Name one with --slot. To see changes as they happen, --watch needs none."},
      {given.start && !given.file && !given.to_kafka() && !given.exec && !stream.target,
       "no target file specified",
       "Give --file=FILE. For standard output, give --format=json or --format=pretty."},
      {!given.drop && !cares && !given.connection.database, "no database specified"},
      {given.action == Action::none, "at least one action needs to be specified",
       "To keep a copy, add --to=file:PATH. To stream, add --start."},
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

/// The rules that no option's declaration can state, because each is about a whole combination.
Violation broken_stream_rule(const Selection& selection, const Arguments& given) {
  const StreamSettings& stream = given.stream;
  const auto is_given = [&](std::string_view name) { return selection.find(name) != nullptr; };
  const std::array named_outputs{stream.keeps_copy, is_given("file"), is_given("kafka"),
                                 is_given("exec")};
  const bool has_state_file = !given.state_file.empty();
  if (!given.start) return {};
  return first_broken({
      {std::ranges::count(named_outputs, true) > 1,
       "--to, --file, --kafka and --exec each choose the output, so give one of them"},
      {stream.keeps_copy && given.output.publications.empty(), "--to needs --publication",
       "Name the publication that has the tables. --create-publication makes it."},
      {stream.target && (is_given("format") || stream.snapshot),
       fmt::format("--{} cannot be used with a database as the destination",
                   stream.snapshot ? "snapshot" : "format"),
       "walcat copies the tables, and keeps them as tables."},
      {given.dry_run && !stream.target, "--dry-run cannot be used with --start",
       "It shows what --to would do to a database. To look at a slot's changes, use --peek."},
      {stream.drain && stream.peek, "--drain confirms and --peek does not, so give one of them"},
      {stream.snapshot && !given.create,
       "--snapshot needs --create-slot and --start: only a new slot has one"},
      {stream.snapshot && given.new_slot.two_phase,
       "--snapshot cannot be used with --enable-two-phase, which a slot loses when it is copied"},
      {stream.snapshot && given.action == Action::peek,
       "--snapshot with --peek needs --temporary, or the peek would use up the slot's only "
       "snapshot"},
      {stream.exactly_once && !stream.syncs(),
       "--exactly-once needs its syncs, which --fsync-interval=0 turns off"},
      {stream.exactly_once && given.exec,
       "--exactly-once cannot be used with --exec, because walcat cannot undo what a command did",
       "With --format=json and a publication, lsn and seq let the command recognise a repeat."},
      {stream.exactly_once && has_state_file,
       "--state-file cannot be used with --exactly-once, which keeps the progress with the output"},
      {has_state_file && given.file == given.state_file,
       "--state-file and --file name the same file"},
      {stream.backfill.is_on && given.action == Action::start && !stream.exactly_once &&
           !has_state_file,
       "--backfill needs --exactly-once or --state-file, to remember what it has copied"},
      {given.tombstones && abilities_of_format(given.output.format).has_tombstones,
       fmt::format("--tombstones cannot be used with --format={}, which has tombstones by default",
                   given.output.format),
       "-o tombstones.on.delete=false turns them off."},
      {!given.connection.encoding.empty() && given.output.is_plain(),
       "--encoding has no effect on raw output without a filter, which is not converted"},
  });
}

Violation broken_other_rule(const Selection& selection, const Arguments& given) {
  const OutputSettings& output = given.output;
  const slots::CheckSettings& check = given.checking;
  const bool prunes = given.action == Action::prune;
  const bool proves = proof_actions.has(given.action);
  // Filters in an options file are there for the stream.
  const bool has_typed_filter =
      output.filter && std::ranges::none_of(selection.options, &GivenOption::is_from_file);
  return first_broken({
      {given.new_slot.temporary && !(given.create && given.start),
       "--temporary needs --create-slot and --start"},
      {given.action == Action::create && has_typed_filter && !given.create_publication,
       "filters may only be specified with --start or --create-publication: a slot does not keep "
       "them"},
      {!output.filter.mask_key &&
           std::ranges::any_of(output.filter.masks, &change::Mask::needs_key),
       "the masks hash and email need --mask-key-file",
       "Make a key with: openssl rand -hex 32. Keep it, because another key gives other values."},
      {given.create_publication && output.publications.size() != 1,
       "--create-publication needs exactly one --publication"},
      {!output.publications.empty() && given.create &&
           given.new_slot.plugin != plugin::name_for_publications,
       "--publication needs the plugin pgoutput, so leave out --plugin"},
      {!given.connection.password_command.empty() &&
           given.connection.prompt == pg::ConnectionSettings::Prompt::forced,
       "--password-command takes the place of --password, so give one of them"},
      {report_actions.has(given.action) && !output.is_raw() && output.format != "json",
       "this action has --format=json, but not --format=" + output.format},
      {proves && (!given.to_database() || output.publications.empty()),
       "--verify and --cutover need the feed's --publication, and a database in --to"},
      {given.action == Action::cutover && given.target.kind != target::Kind::postgresql,
       "--cutover needs PostgreSQL as the destination", "To compare the tables, use --verify."},
      {given.action == Action::cutover && !output.filter.masks.empty(),
       "--cutover cannot be used with --mask, because the target lacks the source's values",
       "To compare a masked copy, use --verify."},
      {prunes && !given.slot, "--prune-slots needs a pattern in --slot; '*' is for all"},
      {prunes && !given.pruning.inactive_for && !given.pruning.invalidated,
       "--prune-slots needs --inactive-for or --invalidated; size alone would drop a consumer that "
       "is only reconnecting"},
      {check.crit_retaining && check.warn_retaining > check.crit_retaining,
       "--warn-retaining is above --crit-retaining"},
      {check.crit_inactive && check.warn_inactive > check.crit_inactive,
       "--warn-inactive is above --crit-inactive"},
  });
}

Violation check_format(std::string_view option, bool format::Abilities::* ability,
                       const Arguments& given) {
  if (ability == nullptr || abilities_of_format(given.output.format).*ability) return {};
  std::vector<std::string_view> able = format_names();
  std::erase_if(able, [&](std::string_view name) { return !(abilities_of_format(name).*ability); });
  return {fmt::format("--{} needs --format={}", option, either(able))};
}

Violation check_output(std::string_view option, bool sink::Abilities::* ability,
                       const Arguments& given) {
  const sink::Abilities* chosen =
      given.file == "-" ? &sink::standard_output_abilities : &sink::file_abilities;
  if (given.to_kafka()) chosen = &sink::kafka::abilities;
  if (given.exec) chosen = &sink::command::abilities;
  if (given.stream.target) chosen = &target::abilities_of(given.target.kind);
  if (ability == nullptr || chosen->*ability) return {};
  std::vector<std::string_view> able;
  for (const sink::Abilities* output : outputs) {
    if (output->*ability) able.push_back(output->name);
  }
  return {fmt::format("--{} needs {}, not {}", option, either(able), chosen->name)};
}

Violation unmet_need(const Option& option, const Arguments& given) {
  const Use& use = option.use;
  if (use.needs && !use.needs->is_given())
    return {fmt::format("--{} may only be specified with {}", option.name(), use.needs->name)};
  if (given.action == Action::check || proof_actions.has(given.action)) return {};
  const Violation violation = check_format(option.name(), use.needs_of_format, given);
  return violation.message.empty() ? check_output(option.name(), use.needs_of_output, given)
                                   : violation;
}

Violation broken_needs_rule(const Selection& selection, const Arguments& given) {
  for (const GivenOption& one : selection.options) {
    if (one.is_off()) continue;
    if (Violation violation = unmet_need(*one.option, given); !violation.message.empty())
      return violation;
  }
  return given.stream.keeps_copy ? check_format("to", &format::Abilities::backfills, given)
                                 : Violation{};
}

}  // namespace

Violation broken_rule(const Selection& selection, const Arguments& given) {
  for (const auto rules : {broken_action_rule, broken_original_rule, broken_stream_rule,
                           broken_other_rule, broken_needs_rule}) {
    if (Violation violation = rules(selection, given); !violation.message.empty()) return violation;
  }
  return {};
}

std::string option_needing_postgresql(const Arguments& given) {
  const StreamSettings& stream = given.stream;
  const OutputSettings& output = given.output;
  // An option comes before those that it implies or needs.
  return first_broken({
                          {given.action == Action::list, "--list-slots"},
                          {given.action == Action::prune, "--prune-slots"},
                          {given.action == Action::check, "--check"},
                          {given.action == Action::verify, "--verify"},
                          {given.action == Action::cutover, "--cutover"},
                          {given.dropping.force, "--force"},
                          {given.action == Action::reload, "--reload"},
                          {given.action == Action::watch, "--watch"},
                          {stream.keeps_copy, "--to"},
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
