#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "walcat/change/change.hpp"
#include "walcat/change/context.hpp"
#include "walcat/format/format.hpp"
#include "walcat/pg/catalog/survey.hpp"
#include "walcat/sink/kafka/topic.hpp"
#include "walcat/source/snapshot/selection.hpp"

namespace walcat::app {

/// Keeps two tables out of one Kafka topic. A key does not name its table, so their rows would
/// replace each other. Tables may share a topic only if --topic leaves out what tells them apart.
class Topics {
 public:
  /// A table's use of a topic. Text is in UTF-8.
  struct Claim {
    std::string topic;
    /// "schema"."table", with a star for a part that --topic leaves out.
    std::string owner;
    /// A table keeps its topic when it is renamed. 0 if it is not known.
    change::Oid oid = 0;
  };

  Topics(std::string slot, std::optional<sink::kafka::TopicTemplate> given,
         format::OptionEffects format)
      : slot_(std::move(slot)), given_(std::move(given)), format_(std::move(format)) {}

  /// False if --topic sends all tables to one topic.
  bool depend_on_names() const { return !given_ || given_->names_tables(); }
  bool are_named_by_format() const { return !given_ && format_.topic_of; }

  /// Claims topics for the tables that the scope has today, because earlier runs may have sent any
  /// of them. Throws `refused` if two would share one.
  void claim_for_existing(const pg::Survey& survey, const source::snapshot::Scope& scope);
  /// Nothing if the format leaves the table out. Throws `refused` if the topic belongs to one of
  /// the existing tables.
  std::optional<Claim> claim_for(const change::QualifiedName& name, change::Oid oid) const;

  /// A formatter that passes on to `next` only what has a topic to itself, and throws `refused` for
  /// the rest. It keeps the claims among the states, where later runs find them too.
  std::unique_ptr<change::Formatter> guard(std::unique_ptr<change::Formatter> next,
                                           const change::Context& context) const;

 private:
  std::string slot_;
  std::optional<sink::kafka::TopicTemplate> given_;
  format::OptionEffects format_;
  /// By the name of their state.
  std::map<std::string, Claim> existing_;
};

}  // namespace walcat::app
