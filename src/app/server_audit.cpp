#include "walcat/app/server_audit.hpp"

#include <utility>

#include "walcat/pg/catalog/streaming_faults.hpp"

namespace walcat::app {

void ServerAudit::ask(catalog::Streamed transaction) {
  if (!worker_) worker_.emplace(parameters_, answered_);
  answer_ = worker_->submit(
      [transaction = std::move(transaction), slot = slot_](pg::QueryWorker& worker) {
        std::string doubt = pg::find_streaming_doubt(worker.connection(), slot, transaction);
        worker.disconnect();
        return doubt;
      });
}

bool ServerAudit::has_passed() {
  answered_.clear();
  if (!is_ready(answer_)) return false;
  std::string doubt;
  try {
    doubt = answer_.get();
  } catch (const Error& error) {
    doubt = error.what();
  }
  if (!doubt.empty()) throw Error{ErrorKind::cannot_reassemble, doubt};
  return true;
}

}  // namespace walcat::app
