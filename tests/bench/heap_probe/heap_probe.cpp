// Preloaded into a program, this appends the bytes that it has allocated and not freed to the file
// WALCAT_HEAP_LOG, once a second.
#include <malloc.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace {

[[noreturn]] void log_heap(const char* path) {
  for (;;) {
    std::this_thread::sleep_for(std::chrono::seconds{1});
    const struct mallinfo2 heap = ::mallinfo2();
    std::ofstream{path, std::ios::app} << heap.uordblks + heap.hblkhd << '\n';
  }
}

[[gnu::constructor]] void start_logging() {
  // The thread inherits this mask, and so leaves the program's signals to the program.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread{log_heap, std::getenv("WALCAT_HEAP_LOG")}.detach();
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace
