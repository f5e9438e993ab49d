#pragma once

#include <future>
#include <optional>

#include "walcat/catalog/tracker.hpp"
#include "walcat/pg/catalog/catalog_query.hpp"
#include "walcat/pg/client/query_worker.hpp"

namespace walcat::pg {

/// Looks at the catalog on a thread and a connection of its own, which it opens when first asked.
class BackgroundReader final : public catalog::Reader {
 public:
  /// Abandons the current request. The next request goes to this server, and reads all tables.
  void restart(Parameters parameters, catalog::Needs needs);

  void ask(const catalog::Request& request) override;
  std::optional<catalog::Answer> take() override;
  Watch watch() const override { return {.fd = answered_.fd()}; }

 private:
  Parameters parameters_;
  Notifier answered_;
  /// Only the worker's tasks use this member.
  CatalogQuery query_{{}};
  std::future<catalog::Answer> answer_;
  std::optional<QueryWorker> worker_;
};

}  // namespace walcat::pg
