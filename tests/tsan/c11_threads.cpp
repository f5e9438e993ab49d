// librdkafka uses C11's threads, which glibc runs without calling the POSIX functions that the
// thread sanitizer intercepts. The sanitizer would see no locks, and crash in a thread that it does
// not know. These definitions take the place of glibc's. Its C11 types are the POSIX ones in all
// but name.
#include <pthread.h>
#include <threads.h>

#include <bit>
#include <cerrno>
#include <cstdint>
#include <memory>

namespace {

template <typename Posix>
Posix* as(void* object) {
  return static_cast<Posix*>(object);
}

pthread_mutex_t* posix(mtx_t* mutex) { return as<pthread_mutex_t>(mutex); }
pthread_cond_t* posix(cnd_t* condition) { return as<pthread_cond_t>(condition); }

int c11_status(int code) {
  if (code == 0) return thrd_success;
  return code == ETIMEDOUT ? thrd_timedout : thrd_error;
}

struct Start {
  thrd_start_t function;
  void* argument;
};

void* run_thread(void* owned) {
  const std::unique_ptr<Start> start{static_cast<Start*>(owned)};
  return std::bit_cast<void*>(std::intptr_t{start->function(start->argument)});
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  auto start = std::make_unique<Start>(function, argument);
  return c11_status(::pthread_create(thread, nullptr, run_thread, start.release()));
}

int thrd_join(thrd_t thread, int* result) {
  void* returned = nullptr;
  const int code = ::pthread_join(thread, &returned);
  if (result != nullptr) *result = static_cast<int>(std::bit_cast<std::intptr_t>(returned));
  return c11_status(code);
}

void call_once(once_flag* flag, void (*function)()) {
  ::pthread_once(as<pthread_once_t>(flag), function);
}

int mtx_init(mtx_t* mutex, int type) {
  pthread_mutexattr_t attributes{};
  ::pthread_mutexattr_init(&attributes);
  if ((type & mtx_recursive) != 0)
    ::pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  return c11_status(::pthread_mutex_init(posix(mutex), &attributes));
}
int mtx_lock(mtx_t* mutex) { return c11_status(::pthread_mutex_lock(posix(mutex))); }
int mtx_unlock(mtx_t* mutex) { return c11_status(::pthread_mutex_unlock(posix(mutex))); }
void mtx_destroy(mtx_t* mutex) { ::pthread_mutex_destroy(posix(mutex)); }

int cnd_init(cnd_t* condition) {
  return c11_status(::pthread_cond_init(posix(condition), nullptr));
}
int cnd_signal(cnd_t* condition) { return c11_status(::pthread_cond_signal(posix(condition))); }
int cnd_broadcast(cnd_t* condition) {
  return c11_status(::pthread_cond_broadcast(posix(condition)));
}
int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return c11_status(::pthread_cond_wait(posix(condition), posix(mutex)));
}
int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  return c11_status(::pthread_cond_timedwait(posix(condition), posix(mutex), deadline));
}
void cnd_destroy(cnd_t* condition) { ::pthread_cond_destroy(posix(condition)); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
