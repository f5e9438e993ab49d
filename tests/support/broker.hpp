#pragma once

#include <memory>
#include <string>

#include "support/process.hpp"

namespace walcat::test {

/// The command that runs a class from the jars in WALCAT_KAFKA_JARS.
Words java(const Words& options_and_class);

/// A throw-away Apache Kafka in KRaft mode. It creates topics when asked, with three partitions.
class Broker {
 public:
  struct Options {
    /// The defaults suit tests, where starting quickly matters most.
    Words java{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"};
    /// More lines for its configuration.
    std::string settings;
    /// Be the second broker of this one's cluster.
    const Broker* joins = nullptr;
  };

  explicit Broker(Options options);
  Broker() : Broker(Options{}) {}

  /// Open to everyone.
  std::string address() const { return host_ + ":9092"; }
  /// TLS and SASL PLAIN. The user "admin" may do everything and "guest" nothing; the password is
  /// "secret-of-" and the name. "admin" can also use SCRAM-SHA-512.
  std::string secure_address() const { return host_ + ":9094"; }
  std::string certificate() const { return folder_ / "certificate.pem"; }

  /// Returns once it answers. Does nothing if it runs.
  void start();
  void kill() { server_.reset(); }
  pid_t pid() const { return server_->pid(); }

  /// `settings` are NAME=VALUE.
  void create_topic(const std::string& name, const Words& settings) const;
  void delete_topic(const std::string& name) const;
  /// Its settings, among other things.
  std::string describe_topic(const std::string& name) const;
  /// The names of those that begin so, sorted.
  Words topics(std::string_view prefix) const;
  /// What is committed, in kcat's `format`, one partition after the other.
  std::string read(const std::string& topic, const std::string& format = "%s\n",
                   const Words& extra = {}) const;
  Words kcat(const Words& words) const { return Words{"kcat", "-qb", address()} + words; }

 private:
  void write_settings() const;
  Words topic_command(const std::string& action, const std::string& name) const;

  Options options_;
  TempDir folder_;
  std::string host_;
  std::unique_ptr<Process> server_;
};

}  // namespace walcat::test
