#include "walcat/target/source_connection.hpp"

#include <fmt/format.h>

#include "walcat/pg/catalog/catalog_query.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/target/sql.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::target {
namespace {

// The bounds are of use only if the target compares values as the source does. That rules out an
// operator class of the user's, and a collation, under which only equality is the same everywhere.
constexpr const char* partitions_query = R"(
WITH RECURSIVE below (oid, parent) AS (
  SELECT inhrelid, inhparent FROM pg_inherits WHERE inhparent = {0} UNION ALL
  SELECT inhrelid, inhparent FROM below JOIN pg_inherits ON inhparent = below.oid)
SELECT below.oid, parent, pg_get_expr(relpartbound, 0) AS bounds, (
    SELECT of_root.attnum FROM pg_partitioned_table p
    JOIN pg_opclass k ON k.oid = partclass[0] AND opcdefault
      AND opcnamespace = 'pg_catalog'::regnamespace
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (partrelid, partattrs[0])
    JOIN pg_attribute of_root ON (of_root.attrelid, of_root.attname) = ({0}, a.attname)
    WHERE partrelid = parent AND partnatts = 1
      AND (partcollation[0] = 0 OR partstrat = 'l' AND partcollation[0] < 16384)) AS number
FROM below JOIN pg_class c ON c.oid = below.oid)";

}  // namespace

std::vector<std::string> Rows::list(const char* column, int row) const {
  const std::string array = text(column, row);
  return array.empty() ? std::vector<std::string>{} : value::split_array(array);
}

pg::Connection& SourceConnection::connection() {
  constexpr std::chrono::seconds longest_use{10};
  if (connection_ && connection_->is_open() && connection_->is_idle() &&
      connection_->bytes_waiting() == 0 && Clock::now() < opened_ + longest_use)
    return *connection_;
  connection_.reset();
  pg::Connection& opened = connection_.emplace(pg::open_helper_connection(parameters_, waiter_));
  opened_ = Clock::now();
  opened.use_server_encoding();
  return opened;
}

Rows SourceConnection::query(const std::string& statements, std::string_view purpose) {
  pg::Connection& source = connection();
  const Encoding encoding = source.server_encoding();
  return {
      source.query(fmt::format("{}; {}", value::set_styles(value::Styles::portable, /*local=*/true),
                               encoding.from_utf8(statements)),
                   fmt::format("{} on the source", purpose)),
      encoding};
}

catalog::Update SourceConnection::read_catalog() {
  pg::CatalogQuery reader{{.types = true,
                           .defaults = true,
                           .styles = value::Styles::portable,
                           .publications = publications_}};
  return reader.look(connection()).update;
}

Partitions SourceConnection::read_partitions(Oid table) {
  const Rows rows = query(fmt::format(partitions_query, table), "list the partitions");
  Partitions partitions;
  for (int row = 0; row < rows.size(); ++row) {
    partitions[rows->oid("oid", row)] = {rows->oid("parent", row),
                                         rows->number<ColumnNumber>("number", row).value_or(0),
                                         rows.text("bounds", row)};
  }
  return partitions;
}

std::optional<std::int64_t> SourceConnection::count_rows(const Definition& table,
                                                         std::string_view condition) {
  try {
    const std::string name = identifier(table.name);
    return query(fmt::format("SET LOCAL row_security = off; SELECT CASE WHEN {}::regclass = {} "
                             "THEN count(*) END AS rows FROM {} WHERE {}",
                             literal(name), table.oid, name, condition),
                 "look for a removed partition's rows")
        ->number<std::int64_t>("rows");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::server) throw;
    return std::nullopt;
  }
}

}  // namespace walcat::target
