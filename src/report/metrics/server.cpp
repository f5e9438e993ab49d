#include "walcat/report/metrics/server.hpp"

#include <CivetServer.h>
#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <array>
#include <thread>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/signals.hpp"

namespace walcat::report {
namespace {

using prometheus::MetricType;

double seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

/// The answer to one scrape.
class Scrape {
 public:
  explicit Scrape(const std::string& slot) : slot_(slot) {}

  void counter(const char* name, auto value, const char* help) {
    add(name, MetricType::Counter, help).counter.value = static_cast<double>(value);
  }
  void gauge(const char* name, auto value, const char* help) {
    add(name, MetricType::Gauge, help).gauge.value = static_cast<double>(value);
  }
  void summary(const char* name, std::uint64_t count, double sum, const char* help) {
    add(name, MetricType::Summary, help).summary = {.sample_count = count, .sample_sum = sum};
  }

  void gauge_by_table(const char* name, const std::map<TableName, TableStats>& tables,
                      auto value_of, const char* help) {
    if (tables.empty()) return;
    families_.push_back({.name = name, .help = help, .type = MetricType::Gauge});
    for (const auto& [table, stats] : tables) {
      prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
      metric.label = {{"slot", slot_}, {"schema", table.first}, {"table", table.second}};
      metric.gauge.value = static_cast<double>(std::invoke(value_of, stats));
    }
  }

  std::vector<prometheus::MetricFamily> take() { return std::move(families_); }

 private:
  prometheus::ClientMetric& add(const char* name, MetricType type, const char* help) {
    families_.push_back({.name = name, .help = help, .type = type});
    prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
    metric.label.push_back({"slot", slot_});
    return metric;
  }

  const std::string& slot_;
  std::vector<prometheus::MetricFamily> families_;
};

class Collector final : public prometheus::Collectable {
 public:
  Collector(std::string slot, const Meter& meter) : slot_(std::move(slot)), meter_(meter) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const Instant now = Clock::now();
    const StreamStats stats = meter_.read(now);
    Scrape scrape{slot_};
    scrape.counter("walcat_changes_total", stats.changes,
                   "Changes and existing rows passed to the output.");
    scrape.counter("walcat_output_bytes_total", stats.bytes, "Bytes passed to the output.");
    scrape.gauge("walcat_connected", stats.is_connected(),
                 "Whether a connection is streaming or copying a snapshot.");
    scrape.counter("walcat_reconnects_total", stats.reconnects,
                   "Connections that streamed after the first.");
    scrape.counter("walcat_blocked_seconds_total", seconds(stats.blocked_time),
                   "Time for which the output had no room.");
    scrape.counter("walcat_output_failures_total", stats.output.failures,
                   "Times that the output failed, or stalled without failing.");
    scrape.gauge("walcat_output_waiting_seconds", seconds(stats.output.waiting),
                 "Time for which the output has had work, and has done none of it.");
    scrape.gauge("walcat_output_stalled", stats.output.is_stalled,
                 "Whether the output keeps failing, or has taken nothing for too long.");
    scrape.summary("walcat_sync_seconds", stats.syncs, seconds(stats.sync_time),
                   "Time taken to make the output durable.");
    if (stats.received)
      scrape.gauge("walcat_received_lsn", stats.received.value(),
                   "The position that the stream has reached.");
    if (stats.confirmed)
      scrape.gauge("walcat_confirmed_lsn", stats.confirmed.value(),
                   "The position confirmed to the server.");
    if (stats.lag) {
      scrape.gauge("walcat_lag_bytes", stats.lag->bytes, "WAL that the output does not cover yet.");
      scrape.gauge("walcat_lag_seconds", seconds(stats.lag->time),
                   "Time since the oldest of that WAL was seen.");
    }
    if (stats.last_contact) {
      const auto time = std::chrono::system_clock::now() - (now - *stats.last_contact);
      scrape.gauge("walcat_last_contact_timestamp_seconds", seconds(time.time_since_epoch()),
                   "When the stream last brought anything.");
    }
    scrape.gauge("walcat_jobs", stats.jobs,
                 "Jobs that decode the backlog in the walsender's place.");
    scrape.counter("walcat_job_ranges_total", stats.ranges, "Ranges of WAL that jobs delivered.");
    scrape.counter("walcat_job_fallbacks_total", stats.fallbacks,
                   "Times that the jobs failed, and the walsender took over.");
    add_backfill(scrape, stats);
    return scrape.take();
  }

 private:
  void add_backfill(Scrape& scrape, const StreamStats& stats) const {
    const auto tables = meter_.read_tables();
    if (tables.empty() && stats.stale_tables == 0) return;
    scrape.counter("walcat_stale_total", stats.stale_tables,
                   "Times that DDL has made a table's copy stale.");
    scrape.gauge_by_table("walcat_table_stale", tables, &TableStats::is_stale,
                          "Whether the table's copy is stale.");
    scrape.gauge_by_table(
        "walcat_table_copied", tables,
        [](const TableStats& table) { return table.phase == TableStats::Phase::copied; },
        "Whether the backfill of the table has ended.");
    auto unfinished = tables;
    std::erase_if(unfinished, [](const auto& table) {
      return table.second.phase == TableStats::Phase::copied;
    });
    scrape.gauge_by_table("walcat_backfill_rows", unfinished, &TableStats::rows,
                          "Rows written of a table that has yet to be copied.");
    std::erase_if(unfinished, [](const auto& table) { return table.second.estimated_rows == 0; });
    scrape.gauge_by_table("walcat_backfill_estimated_rows", unfinished, &TableStats::estimated_rows,
                          "Rows of that table, by the server's statistics.");
  }

  std::string slot_;
  const Meter& meter_;
};

// "$" keeps longer paths from matching.
constexpr const char* health_path = "/healthz$";

// prometheus-cpp hides its web server, and lets no data of ours through to the callbacks.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
thread_local mg_context* last_started = nullptr;

/// To start a web server with, which is then `last_started`.
const CivetCallbacks& web_callbacks() {
  static const CivetCallbacks callbacks = [] {
    CivetCallbacks made;
    made.init_context = [](const mg_context* server) {
      // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the object itself is not const
      last_started = const_cast<mg_context*>(server);
    };
    return made;
  }();
  return callbacks;
}

/// 200 while a connection streams or copies a snapshot and the output is not stalled, or else 503.
int answer_health(mg_connection* connection, const StreamStats& stats) {
  constexpr std::array phases{"starting\n", "snapshot\n", "streaming\n", "disconnected\n"};
  const bool is_stalled = stats.output.is_stalled;
  const std::string_view body =
      is_stalled ? "stalled\n" : phases.at(static_cast<std::size_t>(stats.phase));
  const int status = stats.is_connected() && !is_stalled ? 200 : 503;
  const bool wants_body =
      std::string_view{::mg_get_request_info(connection)->request_method} != "HEAD";
  const std::string response = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n"
      "Connection: close\r\n\r\n{}",
      status, ::mg_get_response_code_text(connection, status), body.size(), wants_body ? body : "");
  ::mg_write(connection, response.data(), response.size());
  return status;
}

class Server {
 public:
  Server(const std::string& address, const std::string& slot, const Meter& meter)
      : meter_(meter),
        collector_(std::make_shared<Collector>(slot, meter)),
        // A scraper that says nothing holds a thread, so it is not given long.
        exposer_(std::make_unique<prometheus::Exposer>(
            std::vector<std::string>{"listening_ports", address, "num_threads", "4",
                                     "request_timeout_ms", "2000"},
            &web_callbacks())),
        web_server_(last_started) {
    ::mg_set_request_handler(web_server_, health_path, answer, this);
    exposer_->RegisterCollectable(collector_);
  }

  ~Server() {
    // Both wait for a request that is reading the meter.
    exposer_->RemoveCollectable(collector_);
    ::mg_set_request_handler(web_server_, health_path, nullptr, nullptr);
    // Its threads take up to two seconds to hear of their end, which our exit need not wait for.
    std::thread{[exposer = std::move(exposer_)] {}}.detach();
  }

 private:
  static int answer(mg_connection* connection, void* server) {
    return answer_health(connection, static_cast<const Server*>(server)->meter_.read(Clock::now()));
  }

  const Meter& meter_;
  std::shared_ptr<Collector> collector_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  mg_context* web_server_;
};

}  // namespace

std::shared_ptr<void> serve_metrics(const std::string& address, const std::string& slot,
                                    const Meter& meter) {
  try {
    const OnExit unblock = block_signals();  // CivetWeb gives its threads attributes of their own.
    return std::make_shared<Server>(address, slot, meter);
  } catch (const std::runtime_error&) {
    // The library's own message only guesses at the cause.
    throw Error{ErrorKind::refused, fmt::format("could not listen for metrics on {}", address),
                "The port has to be free, and the host an address of this machine."};
  }
}

}  // namespace walcat::report
