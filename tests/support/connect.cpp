#include "support/connect.hpp"

#include <fmt/format.h>

namespace walcat::test {
namespace {

// The producer's settings are librdkafka's defaults.
constexpr const char* worker_settings = R"(
bootstrap.servers={broker}
listeners=http://{host}:8083
offset.storage.file.filename={offsets}
plugin.discovery=service_load
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
producer.acks=all
producer.enable.idempotence=true
producer.max.in.flight.requests.per.connection=5
producer.linger.ms=5
producer.batch.size=1000000
producer.compression.type=none
)";

}  // namespace

Words debezium_settings(const Cluster& db, const std::string& slot,
                        const std::string& publication) {
  return {"name=" + slot,
          "connector.class=io.debezium.connector.postgresql.PostgresConnector",
          "database.hostname=" + db.host(),
          "database.port=" + std::to_string(test_port),
          "database.user=postgres",
          "database.dbname=postgres",
          "plugin.name=pgoutput",
          "slot.name=" + slot,
          "custom.metric.tags=slot=" + slot,  // Otherwise two with one prefix wait for each other.
          "publication.name=" + publication,
          "publication.autocreate.mode=disabled",
          "snapshot.mode=no_data",
          "poll.interval.ms=10",  // Its default of 500 ms would be most of its latency.
          "key.converter=org.apache.kafka.connect.json.JsonConverter",
          "value.converter=org.apache.kafka.connect.json.JsonConverter"};
}

Words connect_command(const Broker& broker, const TempDir& folder,
                      const std::vector<Words>& connectors, const Words& java_options,
                      const std::string& rest_host) {
  write_file(folder / "worker",
             fmt::format(worker_settings, fmt::arg("broker", broker.address()),
                         fmt::arg("host", rest_host), fmt::arg("offsets", folder / "offsets")));
  Words command{"org.apache.kafka.connect.cli.ConnectStandalone", folder / "worker"};
  for (const Words& settings : connectors) {
    command.push_back(folder / fmt::format("connector{}", command.size()));
    write_file(command.back(), fmt::to_string(fmt::join(settings, "\n")));
  }
  return java(java_options + command);
}

}  // namespace walcat::test
