#include "walcat/sink/kafka/topic.hpp"

#include <fmt/core.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/text.hpp"

namespace walcat::sink::kafka {
namespace {

constexpr std::size_t longest_topic = 249;

bool may_be_in_topic(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '-' || c == '.';
}

// Dots are escaped too, so that "a.b"."c" and "a"."b.c" stay apart.
std::string topic_part(std::string_view name) {
  std::string part;
  for (const char c : name) {
    part += may_be_in_topic(c) && c != '.' ? std::string{c}
                                           : fmt::format("_{:02X}", static_cast<unsigned char>(c));
  }
  return part;
}

}  // namespace

std::optional<TopicTemplate> TopicTemplate::parse(std::string_view text) {
  std::string clean;
  for (text = trim(text); !text.empty();) {
    const auto close = text.starts_with('{') ? text.find('}') : 0;
    if (close == std::string_view::npos) return std::nullopt;
    if (close == 0) {
      if (!may_be_in_topic(text.front())) return std::nullopt;
      clean += text.front();
    } else {
      const std::string name = lower_case(trim(text.substr(1, close - 1)));
      if (name != "slot" && name != "schema" && name != "table") return std::nullopt;
      clean.append("{").append(name).append("}");
    }
    text.remove_prefix(close + 1);
  }
  if (clean.empty() || clean == "." || clean == ".." || clean.size() > longest_topic)
    return std::nullopt;
  return TopicTemplate{clean};
}

bool TopicTemplate::has_schema() const { return contains(text_, "{schema}"); }

bool TopicTemplate::has_table() const { return contains(text_, "{table}"); }

std::string TopicTemplate::fill(std::string_view slot, std::string_view schema,
                                std::string_view table) const {
  std::string topic =
      fmt::format(fmt::runtime(text_), fmt::arg("slot", topic_part(slot)),
                  fmt::arg("schema", topic_part(schema)), fmt::arg("table", topic_part(table)));
  if (topic.size() <= longest_topic) return topic;
  const std::string digest = fmt::format("_{:08X}", extend_crc(0, topic));
  topic.resize(longest_topic - digest.size());
  return topic + digest;
}

}  // namespace walcat::sink::kafka
