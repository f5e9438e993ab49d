#pragma once

#include <exception>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "walcat/base/descriptor.hpp"
#include "walcat/change/catalog.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/pg/client/conninfo.hpp"

namespace walcat::pg {

/// Reads the catalog on a thread and a connection of its own, which it starts when first asked.
class BackgroundReader final : public change::CatalogReader {
 public:
  /// Gives up the request in hand. The next one goes to this server.
  void restart(Parameters parameters);

  void ask(const change::CatalogRequest& request) override;
  std::optional<change::CatalogUpdate> take() override;
  Watch watch() const override { return {.fd = answered_.fd()}; }

 private:
  void work(const std::stop_token& stop);
  change::CatalogUpdate read(std::optional<Connection>& connection,
                             const change::CatalogRequest& request, Waiter& waiter) const;

  Parameters parameters_;
  Notifier asked_;
  Notifier answered_;
  std::mutex mutex_;  ///< Guards the next three.
  std::optional<change::CatalogRequest> request_;
  std::optional<change::CatalogUpdate> answer_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace walcat::pg
