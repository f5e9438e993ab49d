#pragma once

#include <optional>
#include <string>

#include "walcat/pg/client/connection.hpp"

namespace walcat::pg {

/// pgoutput looks a publication up as it was at each change. If it did not exist then, servers up
/// to 17 fail, but 18 only warns and skips the change. The guard catches that warning, so that the
/// run stops and the change is not lost.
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
  /// Throws the same error if the server's `error` is about a missing publication, as before 18.
  static void check(const Result& error);

 private:
  static void hear(void* guard, const PGresult* notice);
  [[noreturn]] static void fail(const std::string& complaint);

  PGconn* handle_;
  PQnoticeReceiver usual_receiver_;
  std::optional<std::string> warning_;
};

}  // namespace walcat::pg
