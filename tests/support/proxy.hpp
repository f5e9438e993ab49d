#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "walcat/base/clock.hpp"
#include "walcat/base/descriptor.hpp"

namespace walcat::test {

/// Stands between clients and a server, and plays a network that fails.
class Proxy {
 public:
  enum class Held : std::uint8_t { nothing, request, answer };

  explicit Proxy(std::string target);

  const std::string& host() const { return host_; }
  /// For connections from now on.
  void aim_at(const std::string& target);

  /// On the oldest connection, stops passing the server's bytes on after this many more, until
  /// `release` or `cut`.
  void hold_after(std::size_t bytes);
  /// The first connection whose client sends these texts, in this order, is held until `release` or
  /// `cut`. Either the last text and what follows do not reach the server, or its answers do not
  /// reach the client.
  void hold_at(std::vector<std::string> texts, Held what);
  bool holding();
  void release();
  /// From now on the server's bytes take this long to arrive.
  void delay(Duration time);
  /// Closes all connections.
  void cut();
  /// Closes only the client's side of the connection that `hold_at` has caught.
  void cut_held_client();
  /// The present connections lose their server, and their clients hear nothing more, not even
  /// acknowledgements.
  void go_silent();
  /// The present connections, from the `first` oldest on, pass nothing more in either direction.
  /// They stay open, and the kernel goes on acknowledging.
  void freeze(std::size_t first = 0);
  /// New connections are frozen from the start, or no longer.
  void freeze_new(bool frozen);
  /// How often a client has sent more after it had got an answer.
  std::size_t round_trips();

 private:
  struct Link {
    Descriptor client;
    Descriptor server;
    std::string for_client;
    /// With the time at which each part arrives.
    std::deque<std::pair<Instant, std::string>> on_their_way;
    bool server_closed = false;
    bool is_answered = false;
    Held held = Held::nothing;
    std::string for_server;
    /// What the client has sent since `hold_at`.
    std::string heard;
  };

  void serve(const std::stop_token& stop);
  /// False once either side has closed.
  bool pump(Link& link);
  void pass_on(Link& link, const std::string& request);
  std::size_t allowance_of(const Link& link) const;

  std::string host_;
  Descriptor listener_;
  std::mutex mutex_;
  std::string target_;
  std::optional<std::size_t> allowance_;
  std::vector<std::string> awaited_texts_;
  Held to_hold_ = Held::nothing;
  std::size_t round_trips_ = 0;
  std::list<Link> links_;
  std::list<Descriptor> silenced_;
  std::list<Link> frozen_;
  bool freezes_new_ = false;
  Duration delay_{};
  std::jthread thread_;
};

}  // namespace walcat::test
