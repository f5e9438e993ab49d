#pragma once

#include <optional>
#include <string>

#include "walcat/pg/connection.hpp"

namespace walcat::pg {

/// pgoutput looks for a publication as of each change. If it is not there, servers up to 17 fail,
/// but 18 only warns and goes on without the change. While the guard lives, it hears that warning.
class PublicationGuard {
 public:
  /// `wal_end` is where the user can skip to.
  PublicationGuard(Connection& connection, Lsn wal_end);
  PublicationGuard(const PublicationGuard&) = delete;
  PublicationGuard& operator=(const PublicationGuard&) = delete;
  ~PublicationGuard();

  /// Throws once the warning has come. What libpq returns after it must not be used.
  void check() const {
    if (complaint_) fail(*complaint_);
  }
  /// Throws if this error has the same cause.
  void check(const Result& error) const;

 private:
  static void hear(void* guard, const PGresult* notice);
  [[noreturn]] void fail(const std::string& complaint) const;

  PGconn* handle_;
  Lsn wal_end_;
  PQnoticeReceiver usual_receiver_;
  std::optional<std::string> complaint_;
};

}  // namespace walcat::pg
