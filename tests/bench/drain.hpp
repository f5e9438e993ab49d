#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bench/bench.hpp"

namespace walcat::bench {

/// How a copy of a slot is read.
struct Reading {
  std::string plugin = "test_decoding";
  test::Words options;  ///< Each NAME=VALUE.
  bool unix_socket = false;
  bool into_pipe = false;
};

struct Samples {
  std::vector<double> wall;
  std::vector<double> cpu;
  std::vector<double> user_cpu;
  std::vector<double> server_cpu;
  std::uintmax_t bytes = 0;
};

/// Adds a sample of a program that reads up to `end`.
void drain(Bench& bench, const Reading& reading, Lsn end, const std::string& program,
           const test::Words& extra, Samples& samples);

/// How long the server takes to decode the backlog without sending it anywhere.
double decode_only(Bench& bench, const Reading& reading);

void print(std::string_view reader, const Samples& samples);

}  // namespace walcat::bench
