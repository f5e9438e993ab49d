#include "walcat/pg/catalog/background_reader.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/pg/catalog/catalog_query.hpp"
#include "walcat/pg/client/helper_connection.hpp"

namespace walcat::pg {
namespace {

using namespace std::chrono_literals;

/// A smart shutdown of the server waits for every ordinary connection.
constexpr Duration longest_idle_time = 10s;
// However often the stream asks, reading takes at most a fifth of one of the server's cores.
constexpr Duration shortest_pause = 20ms;
constexpr int pause_per_cost = 4;

Connection open_for_catalog(const Parameters& parameters, Waiter& waiter) {
  try {
    Connection connection = open_helper_connection(parameters, waiter);
    connection.use_server_encoding();
    return connection;
  } catch (const Error& error) {
    throw Error{
        error.kind(),
        fmt::format("could not open a second connection, to read the catalog: {}", error.what())};
  }
}

}  // namespace

void BackgroundReader::restart(Parameters parameters) {
  thread_ = {};
  parameters_ = std::move(parameters);
  request_.reset();
  answer_.reset();
  failure_ = nullptr;
  answered_.clear();
}

void BackgroundReader::ask(const change::CatalogRequest& request) {
  const std::scoped_lock lock{mutex_};
  request_ = request;
  asked_.notify();
  if (!thread_.joinable())
    thread_ = std::jthread{[this](const std::stop_token& stop) { work(stop); }};
}

std::optional<change::CatalogUpdate> BackgroundReader::take() {
  const std::scoped_lock lock{mutex_};
  answered_.clear();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return std::exchange(answer_, std::nullopt);
}

void BackgroundReader::work(const std::stop_token& stop) {
  Waiter waiter{stop};
  std::optional<Connection> connection;
  for (Instant next_read = at_once; !waiter.stop_requested();) {
    waiter.wait({.deadline = next_read});
    waiter.wait(
        {.fd = asked_.fd(), .deadline = connection ? Clock::now() + longest_idle_time : never});
    std::unique_lock lock{mutex_};
    asked_.clear();
    const auto request = std::exchange(request_, std::nullopt);
    lock.unlock();
    if (!request || waiter.stop_requested()) {
      connection.reset();
      continue;
    }
    std::optional<change::CatalogUpdate> update;
    std::exception_ptr failure;
    try {
      update = read(connection, *request, waiter);
      // Reading everything is rare, and no reason to delay the next read.
      next_read =
          Clock::now() +
          std::max(shortest_pause, update->cost * (request->since != 0 ? pause_per_cost : 0));
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    answer_ = std::move(update);
    failure_ = failure;
    answered_.notify();
  }
}

change::CatalogUpdate BackgroundReader::read(std::optional<Connection>& connection,
                                             const change::CatalogRequest& request,
                                             Waiter& waiter) const {
  // An older connection may have been closed for being idle, or be stuck, so try a new one.
  for (bool may_retry = connection.has_value();; may_retry = false) {
    try {
      return read_catalog(
          connection ? *connection : connection.emplace(open_for_catalog(parameters_, waiter)),
          request);
    } catch (const Error& error) {
      connection.reset();
      if (error.kind() == ErrorKind::interrupted || !may_retry) throw;
      log::debug("{}", error.what());
    }
  }
}

}  // namespace walcat::pg
