#include "support/proxy.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <vector>

#include "support/cluster.hpp"
#include "support/sockets.hpp"

namespace walcat::test {
namespace {

/// What has arrived, up to `limit`; nothing if the peer has closed.
std::optional<std::string> take(int socket, std::size_t limit) {
  std::string bytes(std::min<std::size_t>(limit, 65536), '\0');
  const ssize_t size = ::recv(socket, bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (size == 0 || (size < 0 && errno != EAGAIN)) return std::nullopt;
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return bytes;
}

}  // namespace

Proxy::Proxy(std::string target)
    : host_(fresh_address()),
      listener_(listen_on(host_)),
      target_(std::move(target)),
      thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void Proxy::aim_at(const std::string& target) {
  const std::scoped_lock lock{mutex_};
  target_ = target;
}

void Proxy::hold_after(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  allowance_ = bytes;
}

void Proxy::hold_at(std::vector<std::string> texts, Held what) {
  const std::scoped_lock lock{mutex_};
  awaited_texts_ = std::move(texts);
  to_hold_ = what;
  for (Link& link : links_) link.heard.clear();
}

bool Proxy::holding() {
  const std::scoped_lock lock{mutex_};
  return allowance_ == 0 ||
         std::ranges::any_of(links_, [](const Link& link) { return link.held != Held::nothing; });
}

void Proxy::release() {
  const std::scoped_lock lock{mutex_};
  allowance_.reset();
  for (Link& link : links_) link.held = Held::nothing;
}

void Proxy::delay(Duration time) {
  const std::scoped_lock lock{mutex_};
  delay_ = time;
}

void Proxy::cut() {
  const std::scoped_lock lock{mutex_};
  // close() alone would wait for the thread that polls these sockets.
  for (const Link& link : links_) ::shutdown(link.client.get(), SHUT_RDWR);
  links_.clear();
  allowance_.reset();
}

void Proxy::cut_held_client() {
  const std::scoped_lock lock{mutex_};
  for (const Link& link : links_) {
    if (link.held != Held::nothing) ::shutdown(link.client.get(), SHUT_RDWR);
  }
}

void Proxy::go_silent() {
  const std::scoped_lock lock{mutex_};
  for (Link& link : links_) {
    deafen(link.client.get());
    silenced_.push_back(std::move(link.client));
  }
  links_.clear();
}

void Proxy::freeze(std::size_t first) {
  const std::scoped_lock lock{mutex_};
  frozen_.splice(frozen_.end(), links_,
                 std::next(links_.begin(), static_cast<std::ptrdiff_t>(first)), links_.end());
  allowance_.reset();
}

void Proxy::freeze_new(bool frozen) {
  const std::scoped_lock lock{mutex_};
  freezes_new_ = frozen;
}

std::size_t Proxy::round_trips() {
  const std::scoped_lock lock{mutex_};
  return round_trips_;
}

void Proxy::serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::vector<pollfd> sockets{{.fd = listener_.get(), .events = POLLIN}};
    std::unique_lock lock{mutex_};
    for (const Link& link : links_) {
      if (link.held != Held::nothing) continue;
      const bool is_releasing = !link.for_client.empty();
      sockets.push_back(
          {link.client.get(), is_releasing ? short{POLLIN | POLLOUT} : short{POLLIN}});
      if (!is_releasing && !link.server_closed && allowance_of(link) != 0)
        sockets.push_back({link.server.get(), POLLIN});
    }
    const int milliseconds = delay_ != Duration::zero() ? 1 : 10;
    lock.unlock();
    ::poll(sockets.data(), sockets.size(), milliseconds);
    lock.lock();
    if (sockets.front().revents != 0) {
      (freezes_new_ ? frozen_ : links_)
          .push_back({Descriptor{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)},
                      connect_to(target_)});
    }
    links_.remove_if([this](Link& link) { return !link.server || !pump(link); });
  }
}

std::size_t Proxy::allowance_of(const Link& link) const {
  if (link.held != Held::nothing) return 0;
  return allowance_ && &link == &links_.front() ? *allowance_ : std::string::npos;
}

void Proxy::pass_on(Link& link, const std::string& request) {
  if (!request.empty() && std::exchange(link.is_answered, false)) ++round_trips_;
  link.for_server += request;
  if (link.held == Held::request) return;
  std::size_t kept = 0;
  if (to_hold_ != Held::nothing) {
    link.heard += request;
    std::size_t found = 0;
    for (const std::string& text : awaited_texts_) found = link.heard.find(text, found);
    if (found != std::string::npos) link.held = std::exchange(to_hold_, Held::nothing);
    if (link.held == Held::request) kept = std::min(link.heard.size() - found, request.size());
  }
  const std::size_t passed = link.for_server.size() - kept;
  send_all(link.server.get(), std::string_view{link.for_server}.substr(0, passed));
  link.for_server.erase(0, passed);
}

bool Proxy::pump(Link& link) {
  const auto request = take(link.client.get(), std::string::npos);
  pass_on(link, request.value_or(""));
  if (!request) return link.held != Held::nothing;

  if (link.for_client.empty() && allowance_of(link) != 0) {
    auto answer = take(link.server.get(), allowance_of(link));
    link.server_closed = !answer;
    if (answer && allowance_ && &link == &links_.front()) *allowance_ -= answer->size();
    if (answer && !answer->empty())
      link.on_their_way.emplace_back(Clock::now() + delay_, std::move(*answer));
    if (link.server_closed && link.on_their_way.empty()) return false;
  }
  for (auto& parts = link.on_their_way; !parts.empty() && parts.front().first <= Clock::now();
       parts.pop_front())
    link.for_client += parts.front().second;
  const ssize_t sent = ::send(link.client.get(), link.for_client.data(), link.for_client.size(),
                              MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent > 0) {
    link.for_client.erase(0, static_cast<std::size_t>(sent));
    link.is_answered = true;
  }
  return true;
}

}  // namespace walcat::test
