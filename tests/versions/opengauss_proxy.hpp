#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "walcat/base/descriptor.hpp"

namespace walcat::test {

/// Puts openGauss's version, commands, packets and errors in front of a real PostgreSQL. It is
/// written from openGauss's source, and shares no code with walcat's dialect.
class OpenGaussProxy {
 public:
  struct Options {
    /// Sent in place of the server's answer to a startup packet, if not empty.
    std::string refusal;
    /// As on the replication port of a server with a thread pool.
    bool refuses_ordinary_connections = false;
    std::string logical_decode_options_default;
    /// What the server's own version is replaced with.
    std::string version = "9.2.4";
  };

  explicit OpenGaussProxy(std::string target) : OpenGaussProxy(std::move(target), Options{}) {}
  OpenGaussProxy(std::string target, Options options);

  const std::string& host() const { return host_; }
  int statuses() const { return statuses_; }

  /// An ErrorResponse that ends the connection.
  static std::string fatal(std::string_view sqlstate, std::string_view text);

 private:
  class Session;

  void serve(const std::stop_token& stop);

  std::string target_;
  Options options_;
  std::string host_;
  Descriptor listener_;
  std::atomic<int> statuses_ = 0;
  std::mutex mutex_;
  /// Behind the proxy these have test_decoding.
  std::set<std::string> mppdb_slots_;
  std::jthread thread_;
};

}  // namespace walcat::test
