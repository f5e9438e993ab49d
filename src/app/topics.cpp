#include "walcat/app/topics.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::app {
namespace {

using Claim = Topics::Claim;

/// The value of such a state is the version 1, the table's OID and the owner, with spaces between.
constexpr std::string_view claim_state_prefix = "topic:";

/// Kafka allows no two topics that differ only in dots and underscores.
std::string claim_state_name(std::string topic) {
  std::ranges::replace(topic, '.', '_');
  return std::string{claim_state_prefix} + topic;
}

std::string encode_claim(const Claim& claim) {
  return fmt::format("1 {} {}", claim.oid, claim.owner);
}

Claim decode_claim(const std::string& name, std::string_view state) {
  const auto parts = split(state, ' ');
  const auto oid =
      parts.size() > 2 && parts[0] == "1" ? parse_number<change::Oid>(parts[1]) : std::nullopt;
  if (!oid) {
    throw Error{ErrorKind::refused,
                fmt::format("the stored state \"{}\" is damaged", printable(name))};
  }
  return {.owner = std::string{state.substr(state.find(' ', 2) + 1)}, .oid = *oid};
}

void require_same_owner(const Claim& earlier, const Claim& claim) {
  if (earlier.owner == claim.owner || (earlier.oid == claim.oid && claim.oid != 0)) return;
  throw Error{
      ErrorKind::refused,
      printable(fmt::format(R"(table {} cannot have the topic "{}", because table {} has it)",
                            claim.owner, claim.topic, earlier.owner)),
      "Leave the table out with --exclude-table, or give a --topic whose {schema} and "
      "{table} keep the two apart. Kafka does not tell a dot from an underscore."};
}

class TopicGuard final : public change::Formatter {
 public:
  TopicGuard(const Topics& topics, std::unique_ptr<change::Formatter> next,
             const change::Context& context)
      : topics_(topics), next_(std::move(next)), context_(context) {}

  void begin(const change::Transaction& transaction) override {
    // Here, because nothing has been written yet if this has to wait.
    if (context_.states.states().size() >= next_search_)
      forget_dropped_tables(transaction.xid.value_or(0));
    next_->begin(transaction);
  }
  void change(const change::Change& change) override {
    const change::Table& table = *change.table;
    // test_decoding tells no OIDs, but the annotator may have found the table.
    claim(table.name, table.relation ? table.relation->oid : table.oid);
    next_->change(change);
  }
  void message(const change::Message& message) override { next_->message(message); }
  void notice(const change::Notice& notice) override {
    // A format with topics of its own has no records for notices, whose table may have an old name.
    if (!topics_.are_named_by_format()) {
      const auto tables = context_.catalog().histories(notice.table);
      claim(notice.table, tables.empty() ? 0 : tables.back()->latest().oid);
    }
    next_->notice(notice);
  }
  void describe(const change::Table& table) override { next_->describe(table); }
  void commit(const change::Transaction& transaction) override { next_->commit(transaction); }

 private:
  static constexpr std::size_t first_search = 2000;
  static constexpr std::size_t most_checked = 10'000;

  void claim(const change::QualifiedName& table, change::Oid oid);
  void forget_dropped_tables(change::Xid xid);

  const Topics& topics_;
  std::unique_ptr<change::Formatter> next_;
  change::Context context_;
  /// Spares most changes the check.
  std::map<change::QualifiedName, change::Oid> checked_;
  /// How many states it takes to look for dropped tables.
  std::size_t next_search_ = first_search;
};

void TopicGuard::claim(const change::QualifiedName& table, change::Oid oid) {
  if (const auto known = checked_.find(table); known != checked_.end() && known->second == oid)
    return;
  if (const auto wanted = topics_.claim_for(table, oid)) {
    const std::string name = claim_state_name(wanted->topic);
    const SourceStates& states = context_.states.states();
    if (const auto stored = states.find(name); stored != states.end())
      require_same_owner(decode_claim(name, stored->second), *wanted);
    context_.states.set_derived_state(name, encode_claim(*wanted));
  }
  if (checked_.size() == most_checked) checked_.clear();
  checked_[table] = oid;
}

void TopicGuard::forget_dropped_tables(change::Xid xid) {
  context_.tracker.require(catalog::Moment{.xid = xid});
  std::vector<std::string> unused;
  for (const auto& [name, state] : context_.states.states()) {
    if (name.starts_with(claim_state_prefix) &&
        context_.catalog().history(decode_claim(name, state).oid) == nullptr)
      unused.push_back(name);
  }
  for (const std::string& name : unused) context_.states.set_derived_state(name, "");
  checked_.clear();
  next_search_ = std::max(first_search, 2 * context_.states.states().size());
}

}  // namespace

void Topics::claim_for_existing(const pg::Survey& survey, const source::snapshot::Scope& scope) {
  for (const catalog::Relation* table : survey.tables()) {
    if (!source::snapshot::source_for(table->oid, survey.catalog(), scope)) continue;
    if (const auto claim = claim_for(table->name, table->oid))
      existing_.emplace(claim_state_name(claim->topic), *claim);
  }
}

std::optional<Claim> Topics::claim_for(const change::QualifiedName& name, change::Oid oid) const {
  const auto& [schema, table] = name;
  if (format_.wants_table && !format_.wants_table(schema, table)) return std::nullopt;

  const auto pattern = given_.value_or(sink::kafka::TopicTemplate::for_each_table());
  Claim claim{.topic = are_named_by_format() ? format_.topic_of(schema, table)
                                             : pattern.fill(slot_, schema, table),
              .owner = fmt::format("{}.{}", pattern.has_schema() ? enquote(schema, '"') : "*",
                                   pattern.has_table() ? enquote(table, '"') : "*"),
              .oid = oid};
  if (const auto found = existing_.find(claim_state_name(claim.topic)); found != existing_.end())
    require_same_owner(found->second, claim);
  return claim;
}

std::unique_ptr<change::Formatter> Topics::guard(std::unique_ptr<change::Formatter> next,
                                                 const change::Context& context) const {
  return std::make_unique<TopicGuard>(*this, std::move(next), context);
}

}  // namespace walcat::app
