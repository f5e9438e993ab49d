#include "support/sequence_player.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

std::string as_script_line(const std::string& statement) {
  return statement.empty() ? "" : std::string{trim(statement)} + ";\n";
}

}  // namespace

void SequencePlayer::play(std::size_t phase) {
  if (!sequence_.phases.at(phase).empty()) {
    enter();
    for (const Sequence::Transaction& transaction : sequence_.phases.at(phase)) run(transaction);
    if (phase == 0 && refusals_ > 0)
      throw std::runtime_error{"the server refused a part of the set-up:\n" + script_};
    if (phase > 0) script_ += as_script_line(session_("SELECT settle()"));
    // Each stop costs the whole batch another run.
    if (phase > 0 && !sequence_.risks_a_stop) cure_identities();
    if (sequence_.shape.setting.has_exclusions) session_("SELECT note(true)");
  }
  script_ += "-- walcat runs\n";
}

bool SequencePlayer::cure_identities() {
  enter();
  const std::string cure = session_("SELECT cure_identities()");
  script_ += as_script_line(cure);
  return !cure.empty();
}

void SequencePlayer::enter() {
  const std::string path = fmt::format(
      "SET search_path = {0}, {0}_renamed, {0}_other, {0}_spare, helpers", sequence_.schema());
  session_(path);
  if (script_.empty()) script_ = as_script_line(path);
}

// A transaction begins again without a statement that fails. A savepoint around each statement
// would be quicker, but then no DDL would have its transaction's own id.
void SequencePlayer::run(Sequence::Transaction transaction) {
  statements_ += static_cast<int>(transaction.size());
  std::string lines;
  for (auto next = transaction.begin(); next != transaction.end();) {
    if (const auto done = attempt(*next)) {
      lines += *done;
      ++next;
      continue;
    }
    ++refusals_;
    if (std::next(next) == transaction.end()) return;
    session_("ROLLBACK");
    transaction.erase(next);
    next = transaction.begin();
    lines.clear();
  }
  script_ += lines;
}

std::optional<std::string> SequencePlayer::attempt(std::string statement) {
  if (contains(statement, "$t")) {
    const std::string name = session_("SELECT coalesce(main_table(), 't')");
    for (std::size_t at = 0; (at = statement.find("$t")) != std::string::npos;)
      statement.replace(at, 2, name);
  }
  const bool is_call = statement.front() >= 'a';
  try {
    const std::string ran = session_(is_call ? "SELECT " + statement : statement);
    if (is_call) statement = ran;
  } catch (const std::runtime_error& error) {
    if (contains(error.what(), "syntax error")) throw;
    return std::nullopt;
  }
  // Only these bring a name or a partition.
  if (sequence_.shape.setting.has_exclusions &&
      (statement.starts_with("CREATE") || statement.starts_with("ALTER T"))) {
    session_("SELECT note(false)");
  }
  return as_script_line(statement);
}

}  // namespace walcat::test
