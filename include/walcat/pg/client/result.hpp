#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <libpq-fe.h>

#include "walcat/base/lsn.hpp"
#include "walcat/base/owned.hpp"
#include "walcat/base/text.hpp"

namespace walcat::pg {

namespace sqlstate {
inline constexpr std::string_view unique_violation = "23505";
inline constexpr std::string_view check_violation = "23514";
inline constexpr std::string_view insufficient_privilege = "42501";
inline constexpr std::string_view syntax_error = "42601";
inline constexpr std::string_view undefined_column = "42703";
inline constexpr std::string_view undefined_table = "42P01";
inline constexpr std::string_view undefined_object = "42704";
inline constexpr std::string_view duplicate_object = "42710";
inline constexpr std::string_view configuration_limit_exceeded = "53400";
inline constexpr std::string_view not_in_prerequisite_state = "55000";
inline constexpr std::string_view object_in_use = "55006";
inline constexpr std::string_view lock_not_available = "55P03";
inline constexpr std::string_view query_canceled = "57014";
inline constexpr std::string_view undefined_file = "58P01";
}  // namespace sqlstate

/// What a command returned. An empty result counts as failed.
class Result {
 public:
  explicit Result(PGresult* result = nullptr) : result_(result) {}

  explicit operator bool() const { return result_ != nullptr; }
  ExecStatusType status() const { return PQresultStatus(result_.get()); }
  bool succeeded() const { return status() == PGRES_COMMAND_OK || status() == PGRES_TUPLES_OK; }
  int rows() const { return PQntuples(result_.get()); }

  /// How many rows the command has changed or selected.
  std::optional<std::size_t> affected_rows() const {
    return parse_number<std::size_t>(PQcmdTuples(result_.get()));
  }
  /// Empty if the value is null, or there is no such column or row.
  std::string value(const char* column, int row = 0) const;
  bool is_true(const char* column, int row = 0) const { return value(column, row) == "t"; }
  Lsn lsn(const char* column, int row = 0) const {
    return Lsn::parse(value(column, row)).value_or(Lsn{});
  }
  template <std::integral Number>
  std::optional<Number> number(const char* column, int row = 0) const {
    return parse_number<Number>(value(column, row));
  }
  /// These two return 0, which is no valid OID or transaction ID, for an empty value.
  Oid oid(const char* column, int row = 0) const { return number<Oid>(column, row).value_or(0); }
  std::uint32_t xid(const char* column, int row = 0) const {
    return number<std::uint32_t>(column, row).value_or(0);
  }

  /// The error as libpq words it, with the server's detail and hint.
  std::string error_message() const;
  /// A PG_DIAG_ field of the error; empty if it has none.
  std::string_view error_field(int field) const;
  std::string_view sqlstate() const { return error_field(PG_DIAG_SQLSTATE); }
  /// Whether the error is of class 42 or 3F: the query names something that is not there, does not
  /// fit its use, or may not be used.
  bool is_invalid_query() const {
    return sqlstate().starts_with("42") || sqlstate().starts_with("3F");
  }

 private:
  Owned<PGresult, PQclear> result_;
};

/// What libpq has allocated for its caller.
using Buffer = Owned<char, PQfreemem>;

}  // namespace walcat::pg
