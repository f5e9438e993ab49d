#include "walcat/sink/kafka/config.hpp"

#include <algorithm>
#include <array>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/text_file.hpp"

namespace walcat::sink::kafka {
namespace {

struct Property {
  std::string name;
  std::string value;   ///< May be a secret.
  std::string origin;  ///< Where it was given, for messages.
};

constexpr const char* option_origin = "--kafka-option";

struct Setting {
  const char* name;
  const char* value;
  /// Why the user may not change the setting; null if the user may.
  const char* reason = nullptr;
};

std::vector<Setting> our_settings(bool exactly_once) {
  std::vector<Setting> settings{
      {"client.id", "walcat"},
      {"partitioner", "murmur2_random"},
      {"queue.buffering.max.kbytes", "32768"},
      // By default a broker hangs up on a request of over 100 MiB, which would pass for an outage.
      {"message.max.bytes", "104000000"},
      {"socket.keepalive.enable", "true"},
      {"socket.nagle.disable", "true"},
      {"reconnect.backoff.max.ms", "2000"},
      {"enable.idempotence", "true", "A retry could then reorder records, or repeat them."},
      {"acks", "all", "The slot would be confirmed before the records are safe."},
      {"message.timeout.ms", "0", "Records have to wait for as long as an outage lasts."},
      {"retries", "2147483647", "Records have to wait for as long as an outage lasts."},
      {"delivery.report.only.error", "false", "walcat confirms only what was acknowledged."},
      {"queuing.strategy", "fifo", "Records would be reordered."},
      {"test.mock.num.brokers", "0", "The records would reach no broker."}};
  if (exactly_once) {
    // The most that a broker allows by default.
    settings.push_back({"transaction.timeout.ms", "900000"});
  } else {
    settings.push_back(
        {"enable.gapless.guarantee", "true", "A record could then pass one that has failed."});
    settings.push_back({"transactional.id", "", "It is for --exactly-once."});
  }
  return settings;
}

void set(rd_kafka_conf_t& conf, const Property& property) {
  std::array<char, 512> why{};
  const auto attempt = [&](const std::string& name) {
    return rd_kafka_conf_set(&conf, name.c_str(), property.value.c_str(), why.data(), why.size());
  };
  auto result = attempt(property.name);
  // kcat lets a topic's properties have this prefix.
  if (constexpr std::string_view prefix = "topic.";
      result == RD_KAFKA_CONF_UNKNOWN && property.name.starts_with(prefix)) {
    result = attempt(property.name.substr(prefix.size()));
  }
  if (result == RD_KAFKA_CONF_OK) return;
  if (property.origin == option_origin)
    throw Error{ErrorKind::refused, fmt::format("{}: {}", property.origin, printable(why.data()))};
  // librdkafka would quote the name or the value, and a secret may have slipped into either.
  throw Error{ErrorKind::refused,
              property.origin + (result == RD_KAFKA_CONF_UNKNOWN
                                     ? " names no property of librdkafka"
                                     : " has an invalid value for " + property.name)};
}

/// A line that is not well formed may be a secret, so it is never quoted.
Property parse_property(std::string_view text, std::string origin) {
  const auto equals = text.find('=');
  std::string name = lower_case(trim(text.substr(0, equals)));
  if (equals == std::string_view::npos || name.empty() ||
      text.find('\0') != std::string_view::npos ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._") != std::string::npos) {
    throw Error{ErrorKind::refused, origin + " is not of the form NAME=VALUE"};
  }
  return {std::move(name), std::string{trim(text.substr(equals + 1))}, std::move(origin)};
}

/// The file is in kcat's format.
void set_from_file(rd_kafka_conf_t& conf, const std::string& path) {
  const std::string text = read_text_file(path, "file");
  int number = 0;
  for (const std::string_view untrimmed : split(text, '\n')) {
    const std::string origin = fmt::format("line {} of \"{}\"", ++number, path);
    const std::string_view line = trim(untrimmed);
    if (contains(line, "\r"))
      throw Error{ErrorKind::refused, origin + " has a carriage return inside",
                  "End lines with LF or CRLF."};
    if (!line.empty() && !line.starts_with('#')) set(conf, parse_property(line, origin));
  }
}

Error unsafe(std::string_view name, std::string reason) {
  return {ErrorKind::refused, fmt::format("Kafka property \"{}\" cannot be set that way", name),
          std::move(reason)};
}

void pass_on_log(const rd_kafka_t* /*client*/, int /*level*/, const char* facility,
                 const char* text) {
  // librdkafka would warn of our own settings, a dozen times at each start.
  if (std::string_view{facility} != "CONFWARN")
    log::debug("librdkafka: {}: {}", facility, printable(text));
}

}  // namespace

Config::Config(const std::string& slot, const Settings& settings, bool exactly_once) {
  // The fixed settings are read back before and after the user's, so no alias can hide a change.
  std::vector<std::pair<Setting, std::string>> fixed;
  for (const Setting& setting : our_settings(exactly_once)) {
    if (*setting.value != '\0') set(*conf_, {setting.name, setting.value, "librdkafka"});
    if (setting.reason != nullptr) fixed.emplace_back(setting, get(setting.name));
  }
  if (exactly_once) set(*conf_, {"transactional.id", "walcat." + slot, "--slot"});
  if (settings.config_file) set_from_file(*conf_, *settings.config_file);
  for (const std::string& option : settings.options)
    set(*conf_, parse_property(option, option_origin));
  set(*conf_, {"bootstrap.servers", settings.brokers, "--kafka"});

  for (const auto& [setting, value] : fixed) {
    if (get(setting.name) != value) throw unsafe(setting.name, setting.reason);
  }
  if (get("partitioner") == "random")
    throw unsafe("partitioner", "The changes of a row have to stay in one partition.");
  if (exactly_once) {
    const std::size_t timeout = number("transaction.timeout.ms");
    if (timeout <= number("topic.metadata.propagation.max.ms")) {
      throw unsafe("transaction.timeout.ms",
                   "It has to be above topic.metadata.propagation.max.ms, or a missing topic would "
                   "pass for an outage.");
    }
    // Unless socket.timeout.ms is set, librdkafka raises it to the transaction timeout, and then
    // waits that long for a dead broker.
    const auto limit = std::min(number("socket.timeout.ms"), timeout - 100);
    set(*conf_, {"socket.timeout.ms", std::to_string(limit), "librdkafka"});
  }
  rd_kafka_conf_set_log_cb(conf_.get(), pass_on_log);
  rd_kafka_conf_set_events(conf_.get(), RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR);
}

Conf Config::for_producer() const {
  Conf conf{rd_kafka_conf_dup(conf_.get())};
  // Producer::full applies the user's limit. librdkafka would refuse a single record above it.
  set(*conf, {"queue.buffering.max.kbytes", "2147483647", "librdkafka"});
  return conf;
}

Conf Config::for_consumer() const {
  Conf conf = for_producer();
  for (const auto& [name, value] :
       {std::pair{"isolation.level", "read_committed"},
        {"client.rack", ""},  // A follower may not have the last commit.
        {"enable.partition.eof", "true"},
        {"enable.auto.commit", "false"},
        {"auto.offset.reset", "earliest"},
        {"allow.auto.create.topics", "false"},
        {"fetch.wait.max.ms", "10"},
        {"message.max.bytes", "1000000"},  // A fetch would otherwise be as large as any record.
        {"queued.max.messages.kbytes", "1024"}}) {
    set(*conf, {name, value, "librdkafka"});
  }
  return conf;
}

std::string Config::get(const char* name) const {
  std::array<char, 512> value{};
  std::size_t size = value.size();
  rd_kafka_conf_get(conf_.get(), name, value.data(), &size);
  return value.data();
}

}  // namespace walcat::sink::kafka
