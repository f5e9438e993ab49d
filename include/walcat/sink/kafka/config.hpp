#pragma once

#include <librdkafka/rdkafka.h>

#include <string>

#include "walcat/base/owned.hpp"
#include "walcat/sink/kafka/settings.hpp"

namespace walcat::sink::kafka {

using Conf = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;

/// What librdkafka is told: our defaults, then --kafka-config, then --kafka-option.
class Config {
 public:
  /// Throws `refused` if a setting is wrong, or would break the guarantee.
  Config(const std::string& slot, const Settings& settings, bool exactly_once);

  Conf for_producer() const;
  /// For reading back what was committed.
  Conf for_consumer() const;

  std::string get(const char* name) const;
  std::size_t number(const char* name) const { return std::stoull(get(name)); }

 private:
  Conf conf_{rd_kafka_conf_new()};
};

}  // namespace walcat::sink::kafka
