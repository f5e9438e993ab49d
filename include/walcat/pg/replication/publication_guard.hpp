#pragma once

#include <optional>
#include <string>

#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

/// pgoutput looks for a publication as of each change. If it is not there, servers up to 17 fail,
/// but 18 only warns and goes on without the change. While the guard lives, it hears that warning.
class PublicationGuard {
 public:
  explicit PublicationGuard(Connection& connection);
  PublicationGuard(const PublicationGuard&) = delete;
  PublicationGuard& operator=(const PublicationGuard&) = delete;
  ~PublicationGuard();

  /// Throws once the warning has come. What libpq returns after it must not be used.
  void check() const {
    if (warning_) fail(*warning_);
  }
  bool has_heard() const { return warning_.has_value(); }
  /// Throws if this error has the same cause.
  static void check(const Result& error);

 private:
  static void hear(void* guard, const PGresult* notice);
  [[noreturn]] static void fail(const std::string& complaint);

  PGconn* handle_;
  PQnoticeReceiver usual_receiver_;
  std::optional<std::string> warning_;
};

}  // namespace walcat::pg
