#include "walcat/report/metrics/health.hpp"

#include <CivetServer.h>

#include <array>

#include <fmt/core.h>

namespace walcat::report {
namespace {

// "$" keeps longer paths from matching.
constexpr const char* health_path = "/healthz$";

// prometheus-cpp hides its web server, and lets no data of ours through to the callbacks.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
thread_local mg_context* last_started = nullptr;

}  // namespace

const CivetCallbacks& HealthPage::callbacks() {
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

HealthPage::HealthPage(const Meter& meter) : meter_(meter), server_(last_started) {
  ::mg_set_request_handler(server_, health_path, answer, this);
}

HealthPage::~HealthPage() { ::mg_set_request_handler(server_, health_path, nullptr, nullptr); }

int HealthPage::answer(mg_connection* connection, void* page) {
  constexpr std::array phases{"starting\n", "snapshot\n", "streaming\n", "disconnected\n"};
  const StreamStats stats = static_cast<const HealthPage*>(page)->meter_.read(Clock::now());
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

}  // namespace walcat::report
