#pragma once

#include "walcat/report/meter.hpp"

struct CivetCallbacks;
struct mg_connection;
struct mg_context;

namespace walcat::report {

/// Answers /healthz for as long as it lives: with 200 while a connection streams or copies a
/// snapshot and the output is not stalled, and otherwise with 503.
class HealthPage {
 public:
  /// To start a web server with.
  static const CivetCallbacks& callbacks();

  /// On the server that this thread has last started with `callbacks`, which must outlive it.
  explicit HealthPage(const Meter& meter);
  HealthPage(const HealthPage&) = delete;
  HealthPage& operator=(const HealthPage&) = delete;
  /// Waits for a request that is being answered.
  ~HealthPage();

 private:
  static int answer(mg_connection* connection, void* page);

  const Meter& meter_;
  mg_context* server_;
};

}  // namespace walcat::report
