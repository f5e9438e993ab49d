#include <cstdio>
#include <span>

#include <fmt/core.h>

#include "bench/bench.hpp"

namespace {

using namespace walcat;

/// `only` is empty for everything, or part of the name of what to measure.
int measure(const std::string& picture_path, const std::string& only) {
  bench::Bench bench;
  fmt::print("{}{}medians of {} rounds\n\n",
             test::must_run({test::system_server() + "/postgres", "--version"}),
             test::must_run({test::original_program(), "--version"}), bench.rounds());
  const auto races = bench::measure_throughput(bench, only);
  if (!races.empty()) test::write_file(picture_path, bench::picture(races));
  const auto wants = [&](std::string_view part) { return only.empty() || only == part; };
  if (wants("jobs")) bench::measure_jobs(bench);
  if (wants("jobs-kafka")) bench::race_jobs_to_kafka(bench);
  if (wants("latency")) bench::measure_latency(bench);
  if (wants("exec")) bench::measure_exec(bench);
  if (wants("memory")) bench::measure_memory(bench);
  if (wants("memory")) bench::measure_huge_transaction(bench);
  if (wants("large")) bench::measure_open_transactions(bench);
  if (wants("idle")) bench::measure_idling(bench);
  if (wants("tables")) bench::measure_many_tables(bench);
  if (wants("linear")) bench::measure_linear_cost(bench);
  if (wants("growth")) bench::measure_growth(bench);
  if (wants("kafka")) bench::measure_kafka(bench);
  if (wants("debezium")) bench::race_debezium_format(bench);
  if (wants("backfill")) bench::measure_backfill(bench);
  if (wants("incremental")) bench::race_incremental_snapshot(bench);
  if (wants("target")) bench::race_subscription(bench);
  bench::measure_proofs(bench, only);
  bench::measure_warehouses(bench, only);
  if (only == "server18") bench::measure_stray_abort_cure();
  if (only == "soak") bench::soak(bench);
  return bench.missed() == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments{argv, static_cast<std::size_t>(argc)};
  try {
    if (argc < 2) throw std::runtime_error{"usage: walcat_bench PICTURE.svg [PART]"};
    return measure(arguments[1], argc > 2 ? arguments[2] : "");
  } catch (const std::exception& error) {
    static_cast<void>(std::fputs(error.what(), stderr));
    return 2;
  }
}
