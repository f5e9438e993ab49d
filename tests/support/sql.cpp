#include "support/sql.hpp"

#include <stdexcept>

namespace walcat::test {

Sql::Sql(const std::string& conninfo) : handle_(PQconnectdb(conninfo.c_str())) {
  if (PQstatus(handle_.get()) != CONNECTION_OK) {
    throw std::runtime_error{PQerrorMessage(handle_.get())};
  }
  PQsetNoticeProcessor(handle_.get(), [](void*, const char*) {}, nullptr);
}

std::vector<std::string> Sql::column(const std::string& statements) {
  PGresult* const rows = PQexec(handle_.get(), statements.c_str());
  const pg::Result owner{rows};
  if (!owner.succeeded()) {
    throw std::runtime_error{statements.substr(0, 300) + ": " + PQerrorMessage(handle_.get())};
  }
  std::vector<std::string> values;
  values.reserve(static_cast<std::size_t>(owner.rows()));
  for (int row = 0; row < owner.rows(); ++row) values.emplace_back(PQgetvalue(rows, row, 0));
  return values;
}

std::string Sql::operator()(const std::string& statements) {
  const auto values = column(statements);
  return values.empty() ? "" : values.front();
}

}  // namespace walcat::test
