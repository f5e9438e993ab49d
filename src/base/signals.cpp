#include "walcat/base/signals.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "walcat/base/error.hpp"

namespace walcat {
namespace {

// Our own waits end well within this time after a stop signal. The alarm ends other waits, such as
// the write of a log line to a stalled terminal.
constexpr unsigned last_resort_seconds = 12;

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a handler has no argument
volatile std::sig_atomic_t write_end = -1;

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): the same
volatile std::sig_atomic_t forced_exit_status = exit_error;

void exit_now(int /*signal*/) { std::_Exit(forced_exit_status); }

void enqueue(int signal) {
  const int saved_errno = errno;
  const auto byte = static_cast<char>(signal);
  [[maybe_unused]] const auto written = ::write(write_end, &byte, 1);
  if (signal != SIGHUP) {
    // The handler is set only now, because an alarm from elsewhere must not look like a clean stop.
    static_cast<void>(std::signal(SIGALRM, exit_now));
    if (const unsigned left = ::alarm(last_resort_seconds)) ::alarm(left);
  }
  errno = saved_errno;
}

std::array<std::pair<int, sighandler_t>, 6> handlings() {
  return {{{SIGINT, enqueue},
           {SIGTERM, enqueue},
           {SIGHUP, enqueue},
           {SIGPIPE, SIG_IGN},
           {SIGXFSZ, SIG_IGN},
           {SIGCHLD, SIG_DFL}}};
}

/// The signals that helper threads block: all but those that a thread brings on itself, by a fault
/// or by using the terminal from the background. SIGPIPE and SIGXFSZ are blocked too, because
/// write() also reports those as errors.
sigset_t signals_for_main_thread() {
  sigset_t signals{};
  ::sigfillset(&signals);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGTTIN, SIGTTOU})
    ::sigdelset(&signals, own);
  return signals;
}

}  // namespace

Signals::Signals() : queue_(O_NONBLOCK) {
  write_end = queue_.write_end.get();
  for (std::size_t i = 0; const auto& [signal, handler] : handlings()) {
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    ::sigaction(signal, &action, &previous_.at(i++));
  }
}

Signals::~Signals() {
  ::alarm(0);
  for (std::size_t i = 0; const auto& [signal, handler] : handlings()) {
    ::sigaction(signal, &previous_.at(i++), nullptr);
  }
}

void block_signals_in_new_threads() {
  const sigset_t signals = signals_for_main_thread();
  pthread_attr_t attributes{};
  int code = ::pthread_getattr_default_np(&attributes);
  if (code == 0) {
    code = ::pthread_attr_setsigmask_np(&attributes, &signals);
    if (code == 0) code = ::pthread_setattr_default_np(&attributes);
    ::pthread_attr_destroy(&attributes);
  }
  if (code != 0) throw os_error(ErrorKind::refused, code, "could not block signals in threads");
}

OnExit block_signals() {
  const sigset_t signals = signals_for_main_thread();
  sigset_t previous{};
  ::pthread_sigmask(SIG_BLOCK, &signals, &previous);
  return OnExit{[previous] { ::pthread_sigmask(SIG_SETMASK, &previous, nullptr); }};
}

void set_status_of_forced_exit(int status) { forced_exit_status = status; }

std::vector<int> Signals::take() const {
  std::vector<int> signals;
  for (char byte = 0; ::read(fd(), &byte, 1) == 1;) signals.push_back(byte);
  return signals;
}

}  // namespace walcat
