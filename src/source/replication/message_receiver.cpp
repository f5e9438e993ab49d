#include "walcat/source/replication/message_receiver.hpp"

namespace walcat::source {

Message MessageReceiver::describe(Lsn lsn, std::string_view bytes) {
  using change::Role;
  const plugin::Boundaries& boundaries = settings_.boundaries;
  const Role role = boundaries.known() ? boundaries.role_of(bytes) : Role::change;
  lsn_ = lsn;
  bytes_ = bytes;
  omitted_ = {};

  Message message{.lsn = lsn, .bytes = bytes, .role = role};
  message.is_output = role != Role::metadata || settings_.handler == nullptr;
  if (settings_.handler != nullptr && boundaries.is_unsteady != nullptr &&
      boundaries.is_unsteady(bytes))
    message.role = Role::metadata;
  if (role != Role::change && boundaries.commit_end_of != nullptr) {
    const plugin::CommitEndField field = boundaries.commit_end_of(bytes);
    message.commit_end = field.end;
    if (boundaries.commit_end_option) omitted_ = field;
  }
  if (role == Role::end && boundaries.commit_time_of != nullptr) {
    const plugin::CommitTimeField field = boundaries.commit_time_of(bytes);
    message.commit_time = field.time;
    if (boundaries.hides_commit_time) bytes_.remove_suffix(field.size);
  }
  if (boundaries.changes_in == nullptr) {
    message.changes = role == Role::change ? 1 : 0;
  } else if (settings_.counts_changes) {
    message.changes = boundaries.changes_in(bytes);
  }
  return message;
}

void MessageReceiver::accept() {
  if (settings_.handler != nullptr) {
    settings_.handler->take(lsn_, bytes_);
  } else {
    settings_.out->write(
        {bytes_.substr(0, omitted_.offset), bytes_.substr(omitted_.offset + omitted_.size)});
  }
}

}  // namespace walcat::source
