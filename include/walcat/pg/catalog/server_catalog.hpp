#pragma once

#include <optional>
#include <string>

#include "walcat/change/catalog.hpp"
#include "walcat/pg/client/connector.hpp"

namespace walcat::pg {

/// Reads the catalog over a connection of its own, which it makes when first asked.
class ServerCatalog final : public change::Catalog {
 public:
  explicit ServerCatalog(Connector& connector) : connector_(connector) {}

  /// The next question goes to the server that the last replication connection reached.
  void disconnect() { connection_.reset(); }
  /// A smart shutdown of the server waits for every ordinary connection.
  void disconnect_if_idle(Instant now) {
    if (now > last_used_ + std::chrono::seconds{10}) disconnect();
  }

  void await_definition(const change::Table& table) override;
  change::Ancestry ancestry(const change::Table& table) override;
  std::vector<change::ColumnFacts> columns(change::Oid table, bool with_defaults) override;
  std::optional<change::TypeFacts> type(change::Oid type, std::int32_t modifier) override;
  std::optional<std::uint32_t> origin_id(const std::string& name) override;
  std::chrono::seconds utc_offset(change::Time time) override;

 private:
  Connection& connection();
  Result ask(const std::string& query);
  /// A query for the table's OID, which has no row if the table is gone.
  std::string oid_query(const change::Table& table);

  Connector& connector_;
  std::optional<Connection> connection_;
  Instant last_used_;
  Instant no_waiting_until_;
};

}  // namespace walcat::pg
