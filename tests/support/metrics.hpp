#pragma once

#include <fmt/core.h>

#include "support/cluster.hpp"

namespace walcat::test {

/// An address of its own for --metrics-listen, and a scraper for it.
class Scraper {
 public:
  const std::string& host() const { return host_; }
  std::string option() const { return fmt::format("--metrics-listen={}:{}", host_, test_port); }

  std::string page() const {
    return run({"curl", "-sf", "--noproxy", "*",
                fmt::format("http://{}:{}/metrics", host_, test_port)})
        .out;
  }
  /// The body and the status.
  std::string health(const std::string& path = "healthz") const {
    return run({"curl", "-s", "--noproxy", "*", "-w%{http_code}",
                fmt::format("http://{}:{}/{}", host_, test_port, path)})
        .out;
  }
  /// -1 if it is absent.
  double operator[](const std::string& name) const {
    const std::string text = page();
    const auto line = text.find("\nwalcat_" + name + "{");
    return line == std::string::npos ? -1 : std::stod(text.substr(text.find(' ', line)));
  }

 private:
  std::string host_ = fresh_address();
};

}  // namespace walcat::test
