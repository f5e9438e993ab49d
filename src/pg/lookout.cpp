#include "walcat/pg/lookout.hpp"

#include <array>

#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/pg/connection.hpp"

namespace walcat::pg {
namespace {

/// Never blocks beyond a stop. It cannot use the `Waiter`, which is the main thread's.
class Lookout {
 public:
  Lookout(std::stop_token stop, Parameters parameters)
      : stop_(std::move(stop)), parameters_(std::move(parameters)) {}

  void run(const std::function<void(Lsn)>& tell) {
    const std::stop_callback wake{stop_, [this] { doorbell_.ring(); }};
    for (std::uint64_t round = 1; !stop_.stop_requested(); ++round) {
      const Lsn end = handle_ || connect() ? ask() : Lsn{};
      if (stop_.stop_requested()) return;
      tell(end);
      // The stream has only just connected, so this is no outage.
      if (!end && round == 1) log::warn("cannot measure the lag: {}", trouble());
      // A smart shutdown waits for every ordinary connection.
      if (!end || round % 10 == 0) handle_.reset();
      await(-1, 0, end ? 1000 : 5000);
    }
  }

 private:
  static constexpr int patience_ms = 10'000;

  std::string trouble() const {
    const std::string_view message = trim(PQerrorMessage(handle_.get()));
    return message.empty() ? "the server does not answer" : printable(message);
  }

  bool await(int fd, short events, int milliseconds = patience_ms) const {
    std::array<pollfd, 2> fds{
        {{.fd = fd, .events = events}, {.fd = doorbell_.fd(), .events = POLLIN}}};
    while (::poll(fds.data(), fds.size(), milliseconds) < 0 && errno == EINTR) {
    }
    return fds[0].revents != 0 && fds[1].revents == 0;
  }

  bool connect() {
    handle_ = connect_with(PQconnectStartParams, parameters_);
    if (PQstatus(handle_.get()) == CONNECTION_BAD) return false;
    // The stream's own connection is told the same.
    PQsetNoticeProcessor(handle_.get(), [](void*, const char*) {}, nullptr);
    for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;
         step = PQconnectPoll(handle_.get())) {
      if (step == PGRES_POLLING_FAILED ||
          !await(PQsocket(handle_.get()), step == PGRES_POLLING_READING ? POLLIN : POLLOUT))
        return false;
    }
    return true;
  }

  Lsn ask() {
    PGconn* const handle = handle_.get();
    if (PQsendQuery(handle,
                    "SELECT CASE WHEN pg_catalog.pg_is_in_recovery() "
                    "THEN pg_catalog.pg_last_wal_replay_lsn() "
                    "ELSE pg_catalog.pg_current_wal_flush_lsn() END AS wal_end") == 0) {
      return {};
    }
    for (Lsn end;;) {
      while (PQisBusy(handle) != 0) {
        if (!await(PQsocket(handle), POLLIN) || PQconsumeInput(handle) == 0) return {};
      }
      const Result result{PQgetResult(handle)};
      if (!result) return end;
      if (result.succeeded()) end = result.lsn("wal_end");
    }
  }

  std::stop_token stop_;
  Parameters parameters_;
  Doorbell doorbell_;
  Handle handle_;
};

}  // namespace

std::jthread look_out(Parameters parameters, std::function<void(Lsn)> tell) {
  return std::jthread{
      [parameters = std::move(parameters), tell = std::move(tell)](std::stop_token stop) {
        Lookout{std::move(stop), parameters}.run(tell);
      }};
}

}  // namespace walcat::pg
