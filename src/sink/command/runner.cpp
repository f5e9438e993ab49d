#include "walcat/sink/command/runner.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/shell.hpp"

namespace walcat::sink::command {
namespace {

Error batch_error(int code) {
  return os_error(ErrorKind::write, code, "could not prepare a batch for --exec");
}

/// Each write to `stderr` that ends a line becomes a line of the log.
void relay_to_log(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    static_cast<void>(std::fwrite(bytes.data(), 1, size, stderr));
    bytes.remove_prefix(size);
  }
}

}  // namespace

BatchFile::BatchFile(std::string id, std::string_view bytes)
    : id_(std::move(id)),
      size_(bytes.size()),
      file_(::memfd_create("walcat-batch", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  if (!file_) throw batch_error(errno);
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written < 0) throw batch_error(errno);
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  if (::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) != 0)
    throw batch_error(errno);
}

Descriptor BatchFile::open() const {
  Descriptor input{
      ::open(fmt::format("/proc/self/fd/{}", file_.get()).c_str(), O_RDONLY | O_CLOEXEC)};
  if (!input) throw batch_error(errno);
  return input;
}

Runner::Runner(const Settings& settings, std::string slot)
    : settings_(settings), slot_(std::move(slot)) {}

std::string Runner::run(const BatchFile& batch, unsigned attempt, Waiter& waiter) {
  const Descriptor input = batch.open();
  const std::string failure =
      run_shell({.child = {.command = settings_.command,
                           .environment = {{"WALCAT_SLOT", slot_},
                                           {"WALCAT_BATCH_ID", batch.id()},
                                           {"WALCAT_ATTEMPT", std::to_string(attempt)}},
                           .input = input.get(),
                           .output = STDOUT_FILENO,
                           .errors = STDERR_FILENO},
                 .timeout = settings_.timeout,
                 .captured = &Child::Settings::errors,
                 .reader = settings_.logs_json ? relay_to_log : nullptr,
                 .guard = &guard_},
                waiter);
  static_cast<void>(std::fflush(stderr));
  if (failure.empty()) warn_if_partly_read(input, batch);
  return failure;
}

// An offset of 0 means nothing: the command may need no input, or may have opened /dev/stdin.
void Runner::warn_if_partly_read(const Descriptor& input, const BatchFile& batch) {
  const off_t offset = ::lseek(input.get(), 0, SEEK_CUR);
  if (offset <= 0 || std::cmp_greater_equal(offset, batch.size())) return;
  if (std::exchange(has_warned_, true)) return;
  log::write(log::Level::warning,
             fmt::format("the command of --exec succeeded, but read only {} of the {} bytes of "
                         "batch {}",
                         offset, batch.size(), batch.id()),
             "Status 0 confirms the whole batch. Read standard input to its end, or give "
             "--batch-size=1.");
}

}  // namespace walcat::sink::command
