#include "walcat/pg/catalog/background_reader.hpp"

#include <cassert>

#include <fmt/format.h>

#include "walcat/base/log.hpp"

namespace walcat::pg {
namespace {

Connection& catalog_connection(QueryWorker& worker) {
  try {
    return worker.connection();
  } catch (const Error& error) {
    throw Error{
        error.kind(),
        fmt::format("could not open a second connection, to read the catalog: {}", error.what())};
  }
}

}  // namespace

void BackgroundReader::restart(Parameters parameters, catalog::Needs needs) {
  worker_.reset();
  answer_ = {};
  answered_.clear();
  parameters_ = std::move(parameters);
  query_ = CatalogQuery{std::move(needs)};
}

void BackgroundReader::ask(const catalog::Request& request) {
  assert(!answer_.valid());
  answered_.clear();
  if (!worker_) worker_.emplace(parameters_, answered_);
  answer_ = worker_->submit([this, request](QueryWorker& worker) {
    worker.renew();
    // A reused connection may be stuck or just closed, so after a failure retry once on a new one.
    for (bool may_retry = worker.is_connected();; may_retry = false) {
      try {
        return query_.look(catalog_connection(worker), request);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::interrupted || !may_retry) throw;
        log::debug("{}", error.what());
        worker.disconnect();
      }
    }
  });
}

std::optional<catalog::Answer> BackgroundReader::take() {
  // Clear first, because an answer's notification can arrive after that answer was taken.
  answered_.clear();
  if (!is_ready(answer_)) return std::nullopt;
  return answer_.get();
}

}  // namespace walcat::pg
