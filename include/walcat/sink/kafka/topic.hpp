#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace walcat::sink::kafka {

/// A Kafka topic's name, in which {slot}, {schema} and {table} are yet to be filled in.
class TopicTemplate {
 public:
  /// Returns nothing if the text has an unknown placeholder, or a character that Kafka forbids.
  static std::optional<TopicTemplate> parse(std::string_view text);
  static TopicTemplate for_each_table() { return TopicTemplate{"{slot}.{schema}.{table}"}; }
  static TopicTemplate for_the_slot() { return TopicTemplate{"{slot}"}; }

  const std::string& text() const { return text_; }
  bool has_schema() const;
  bool has_table() const;
  bool names_tables() const { return has_schema() || has_table(); }
  /// Escapes the names and shortens the result as needed, so that Kafka accepts the topic.
  std::string fill(std::string_view slot, std::string_view schema, std::string_view table) const;

 private:
  explicit TopicTemplate(std::string text) : text_(std::move(text)) {}

  std::string text_;
};

}  // namespace walcat::sink::kafka
