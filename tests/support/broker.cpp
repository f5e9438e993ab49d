#include "support/broker.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "support/cluster.hpp"
#include "support/programs.hpp"
#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

constexpr const char* broker_settings = R"(
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{host}:9093
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{host}:9092,CONTROLLER://{host}:9093,SASL_SSL://{host}:9094
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
log.dirs={folder}/data
num.partitions=3
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=500
broker.heartbeat.interval.ms=200
broker.session.timeout.ms=3000
log.cleaner.dedupe.buffer.size=2097152
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:admin
ssl.keystore.type=PEM
ssl.keystore.location={folder}/keystore.pem
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\
  org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.plain.sasl.jaas.config=\
  org.apache.kafka.common.security.plain.PlainLoginModule required \
  user_admin="secret-of-admin" user_guest="secret-of-guest";
)";

constexpr const char* second_broker_settings = R"(
process.roles=broker
node.id=2
controller.quorum.voters=1@{controller}:9093
listeners=PLAINTEXT://{host}:9092
)";

}  // namespace

Words java(const Words& options_and_class) {
  return Words{"java", "-cp", kafka_jars() + "/*", "-XX:-UsePerfData",
               "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"} +
         options_and_class;
}

Broker::Broker(Options options) : options_(std::move(options)), host_(fresh_address()) {
  write_settings();
  must_run(java(Options{}.java + Words{"kafka.tools.StorageTool", "format", "-c", folder_ / "conf",
                                       "-t", "walcatwalcatwalcatwalQ", "--add-scram",
                                       "SCRAM-SHA-512=[name=admin,password=secret-of-admin]"}));
  start();
}

void Broker::write_settings() const {
  must_run({"openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=" + host_,
            "-addext", "subjectAltName=IP:" + host_, "-keyout", folder_ / "key.pem", "-out",
            certificate()});
  write_file(folder_ / "keystore.pem", read_file(folder_ / "key.pem") + read_file(certificate()));
  std::string settings =
      fmt::format(broker_settings, fmt::arg("host", host_), fmt::arg("folder", folder_.path()));
  if (options_.joins != nullptr) {
    settings += fmt::format(second_broker_settings, fmt::arg("host", host_),
                            fmt::arg("controller", options_.joins->host_));
  }
  write_file(folder_ / "conf", settings + options_.settings);
}

void Broker::start() {
  if (server_) return;
  server_ = std::make_unique<Process>(java(options_.java + Words{"kafka.Kafka", folder_ / "conf"}));
  await(
      [&] {
        if (!server_->running()) throw std::runtime_error{"Kafka has ended:\n" + server_->err()};
        return contains(run(kcat({"-L", "-m1"})).out, "broker 1 at");
      },
      3 * patience);
}

Words Broker::topic_command(const std::string& action, const std::string& name) const {
  return java(Options{}.java + Words{"org.apache.kafka.tools.TopicCommand", action,
                                     "--bootstrap-server", address(), "--topic", name});
}

void Broker::delete_topic(const std::string& name) const {
  must_run(topic_command("--delete", name));
}

std::string Broker::describe_topic(const std::string& name) const {
  return must_run(topic_command("--describe", name));
}

void Broker::create_topic(const std::string& name, const Words& settings) const {
  Words command = topic_command("--create", name);
  for (const std::string& setting : settings) command = command + Words{"--config", setting};
  must_run(command);
}

Words Broker::topics(std::string_view prefix) const {
  const std::string names =
      must_run({"jq", "-r", ".topics[].topic"}, {.input = must_run(kcat({"-LJ"}))});
  Words found;
  for (const std::string_view name : split(names, '\n')) {
    if (name.starts_with(prefix)) found.emplace_back(name);
  }
  std::ranges::sort(found);
  return found;
}

std::string Broker::read(const std::string& topic, const std::string& format,
                         const Words& extra) const {
  if (const Words found = topics(topic); found.empty() || found.front() != topic) return "";
  // Each record comes between its partition's digit and this. Raw pgoutput can hold any one byte.
  const std::string terminator = "<end of the record>";
  const std::string records =
      must_run(kcat(Words{"-CeZt", topic, "-Xisolation.level=read_committed",
                          "-Xfetch.wait.max.ms=5", "-f", "%p" + format + terminator} +
                    extra));
  std::array<std::string, 3> partitions;
  for (std::size_t begin = 0; begin < records.size();) {
    const std::size_t end = std::min(records.find(terminator, begin), records.size());
    partitions.at(static_cast<std::size_t>(records[begin] - '0')) +=
        records.substr(begin + 1, end - begin - 1);
    begin = end + terminator.size();
  }
  return partitions[0] + partitions[1] + partitions[2];
}

}  // namespace walcat::test
