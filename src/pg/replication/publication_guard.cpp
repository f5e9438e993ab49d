#include "walcat/pg/replication/publication_guard.hpp"

#include <fmt/core.h>

#include "walcat/base/error.hpp"

namespace walcat::pg {

PublicationGuard::PublicationGuard(Connection& connection)
    : handle_(connection.handle()), usual_receiver_(PQsetNoticeReceiver(handle_, hear, this)) {}

PublicationGuard::~PublicationGuard() { PQsetNoticeReceiver(handle_, usual_receiver_, nullptr); }

void PublicationGuard::check(const Result& error) {
  if (error.error_field(PG_DIAG_SOURCE_FILE) == "pg_publication.c" ||
      error.error_field(PG_DIAG_SOURCE_FUNCTION) == "get_publication_oid") {
    if (error.sqlstate() == sqlstate::undefined_object)
      fail(std::string{error.error_field(PG_DIAG_MESSAGE_PRIMARY)});
  }
}

void PublicationGuard::hear(void* guard, const PGresult* notice) {
  auto& self = *static_cast<PublicationGuard*>(guard);
  // Recognise the warning by its source, because its words may be in any language.
  const char* const source = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
  if (source != nullptr && std::string_view{source} == "LoadPublications") {
    self.warning_ = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
  } else {
    self.usual_receiver_(nullptr, notice);
  }
}

void PublicationGuard::fail(const std::string& complaint) {
  throw Error{ErrorKind::publication_too_young,
              fmt::format("the slot holds a change from a time when its publication did not "
                          "exist: {}",
                          complaint)};
}

}  // namespace walcat::pg
