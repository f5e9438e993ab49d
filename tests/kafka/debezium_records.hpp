// Compares walcat's records with Debezium's, apart from the differences that the manual lists.
#pragma once

#include <limits>
#include <set>

#include <nlohmann/json.hpp>

#include "support/broker.hpp"
#include "support/fixture.hpp"

namespace walcat::test {

struct KafkaRecord {
  std::string headers;
  std::string key;
  std::string value;
};

inline std::vector<KafkaRecord> read_records(const Broker& broker, const std::string& topic) {
  const std::string text = broker.read(topic, "%h\x01%k\x01%s\x01");
  const auto parts = split(text, '\x01');
  std::vector<KafkaRecord> records;
  for (std::size_t at = 0; at + 2 < parts.size(); at += 3)
    records.emplace_back(std::string{parts[at]}, std::string{parts[at + 1]},
                         std::string{parts[at + 2]});
  return records;
}

class RecordComparison {
 public:
  void compare(const std::string& topic, const std::vector<KafkaRecord>& ours,
               const std::vector<KafkaRecord>& theirs) {
    if (ours.size() != theirs.size())
      differences_.insert(fmt::format("{}: {} records for {}", topic, ours.size(), theirs.size()));
    for (std::size_t at = 0; at < std::min(ours.size(), theirs.size()); ++at, ++compared_) {
      note("key", ours[at].key, theirs[at].key);
      note("headers", without_run_id(ours[at].headers), without_run_id(theirs[at].headers));
      compare_values(ours[at].value, theirs[at].value);
    }
  }

  std::size_t compared() const { return compared_; }
  std::string differences() const { return fmt::to_string(fmt::join(differences_, "\n")); }

 private:
  using Json = nlohmann::ordered_json;

  static std::string without_run_id(const std::string& headers) {
    return headers.substr(0, headers.rfind("runId="));
  }

  void note(std::string_view place, std::string_view ours, std::string_view theirs) {
    if (ours == theirs) return;
    const auto same =
        static_cast<std::size_t>(std::ranges::mismatch(ours, theirs).in1 - ours.begin());
    const std::size_t from = same - std::min<std::size_t>(same, 100);
    differences_.insert(fmt::format("{}:\n  walcat   {}\n  Debezium {}", place,
                                    ours.substr(from, 300), theirs.substr(from, 300)));
  }

  void compare_values(std::string_view ours, std::string_view theirs) {
    if (ours == "NULL" || theirs == "NULL") {
      note("tombstone", ours, theirs);
      return;
    }
    const auto take_schema = [](std::string_view& value) {
      constexpr std::string_view payload = R"(,"payload":)";
      const auto size = value.starts_with(R"({"schema":)") ? value.find(payload) : 0;
      const std::string_view schema = value.substr(0, size);
      if (size > 0)
        value = value.substr(size + payload.size(), value.size() - size - payload.size() - 1);
      return schema;
    };
    note("schema", take_schema(ours), take_schema(theirs));
    Json our_payload = Json::parse(ours);
    Json their_payload = Json::parse(theirs);
    remove_listed_differences(our_payload, their_payload);
    if (our_payload == their_payload) return;
    const Json patch = Json::diff(our_payload, their_payload);
    if (patch.empty()) note("order", our_payload.dump(), their_payload.dump());
    for (const Json& step : patch) {
      const Json::json_pointer path{step["path"].get<std::string>()};
      note(path.to_string(), our_payload.contains(path) ? our_payload[path].dump() : "nothing",
           step.value("value", Json{}).dump());
    }
  }

  static void put_in_order(Json& collections) {
    std::set<Json> sorted;
    for (Json& collection : collections) {
      const std::string name = collection["data_collection"];
      if (contains(name, "@") || name.ends_with(".message")) collection["data_collection"] = "";
      sorted.insert(collection);
    }
    if (!sorted.empty()) collections = sorted;
  }

  /// Takes our value where Debezium's has overflowed or has no placeholder.
  static void correct_values(const Json& ours, Json& theirs, bool are_large) {
    using Limits = std::numeric_limits<std::int64_t>;
    for (const auto& [column, value] : ours.items()) {
      const bool overflows = column.starts_with("of timestamp") && value.is_number() &&
                             (value == Limits::min() || value == Limits::max());
      const bool lacks_placeholder =
          are_large && theirs[column].is_null() && contains("bfi", column);
      if (overflows || lacks_placeholder) theirs[column] = value;
    }
  }

  static void remove_listed_differences(Json& ours, Json& theirs) {
    if (ours.contains("status")) {
      put_in_order(ours["data_collections"]);
      put_in_order(theirs["data_collections"]);
    }
    if (!theirs.contains("source")) return;
    for (const char* clock : {"ts_ms", "ts_us", "ts_ns"}) {
      if (theirs.contains(clock)) theirs[clock] = theirs["source"][clock];
    }
    Json& source = theirs["source"];
    const auto take_ours = [&](const char* name) { source[name] = ours["source"][name]; };
    take_ours("version");
    if (source["sequence"].get<std::string>().starts_with("[null")) take_ours("sequence");
    for (const char* row : {"before", "after"}) {
      if (ours.contains(row) && ours[row].is_object())
        correct_values(ours[row], theirs[row], source["table"] == "large");
    }
    if (theirs["op"] != "r") return;
    // The two snapshots are taken at different moments, and of the tables in another order.
    for (const char* name : {"snapshot", "ts_ms", "ts_us", "ts_ns", "txId", "lsn"}) take_ours(name);
    for (const char* clock : {"ts_ms", "ts_us", "ts_ns"}) theirs[clock] = source[clock];
  }

  std::set<std::string> differences_;
  std::size_t compared_ = 0;
};

}  // namespace walcat::test
