#include "versions/opengauss_proxy.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <list>
#include <regex>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "support/cluster.hpp"
#include "support/sockets.hpp"
#include "support/wire.hpp"
#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

using namespace std::string_literals;

std::string reversed(std::string_view bytes) { return {bytes.rbegin(), bytes.rend()}; }

std::string complete(const std::string& tag) { return wire::message('C', tag + '\0'); }
std::string ready() { return wire::message('Z', "I"); }

std::string error_response(std::string_view severity, std::string_view sqlstate,
                           std::string_view text) {
  return wire::message('E',
                       fmt::format("S{1}{0}C{2}{0}M{3}{0}{0}", '\0', severity, sqlstate, text));
}

std::string error_field(std::string_view body, char code) {
  for (const std::string_view field : split(body, '\0')) {
    if (field.starts_with(code)) return std::string{field.substr(1)};
  }
  return {};
}

/// The padding of the server's struct can hold anything.
std::string as_opengauss_keepalive(const std::string& frame) {
  return fmt::format("k{}{}{}{}\xff\xff\xff\xff\xff\xff\xff", reversed(frame.substr(1, 8)),
                     "\1\0\0\0\1\0\0\0"s, reversed(frame.substr(9, 8)), frame[17]);
}

std::string as_postgresql_status(const std::string& frame) {
  return fmt::format("r{}{}{}{}{}", reversed(frame.substr(9, 8)), reversed(frame.substr(17, 8)),
                     wire::big_endian(0, 8), reversed(frame.substr(49, 8)), frame[57]);
}

/// Gives test_decoding's lines 64-bit xids and a CSN, and for mppdb_decoding makes rows objects.
std::string as_opengauss_line(const std::string& line, bool is_mppdb) {
  static const std::regex edge{R"((BEGIN|COMMIT) (\d+)(.*))"};
  if (std::smatch parts; std::regex_match(line, parts, edge)) {
    const std::uint64_t xid = std::stoull(parts[2]);
    return fmt::format("{} {}{}{}", parts.str(1), xid + (std::uint64_t{1} << 32U), parts.str(3),
                       parts[1] == "COMMIT" ? fmt::format(" CSN {}", xid) : "");
  }
  if (!is_mppdb || !line.starts_with("table ") || contains(line, ": TRUNCATE:")) return line;
  const std::size_t colon = line.find(':');
  return nlohmann::ordered_json{{"table_name", line.substr(6, colon - 6)},
                                {"op_type", line.substr(colon + 2, 6)},
                                {"columns_val", {line.substr(colon + 10)}}}
      .dump();
}

}  // namespace

/// One connection. Each function that returns a bool says whether the connection goes on.
class OpenGaussProxy::Session {
 public:
  Session(OpenGaussProxy& proxy, Descriptor client) : proxy_(proxy), client_(std::move(client)) {}

  void run(const std::stop_token& stop) {
    if (!start_up()) return;
    const std::stop_callback wake{stop, [&] { ::shutdown(client_.get(), SHUT_RDWR); }};
    for (bool goes_on = true; goes_on;) {
      std::array sockets{pollfd{client_.get(), POLLIN}, pollfd{server_.get(), POLLIN}};
      ::poll(sockets.data(), sockets.size(), -1);
      goes_on = sockets[0].revents != 0 ? take_from_client() : take_from_server();
    }
  }

 private:
  bool reply(std::string_view bytes) { return send_all(client_.get(), bytes); }
  bool forward(char type, std::string_view body) {
    return send_all(server_.get(), wire::message(type, body));
  }
  bool query(const std::string& text) { return forward('Q', text + '\0'); }
  bool fail(std::string_view sqlstate, std::string_view text) {
    reply(fatal(sqlstate, text));
    return false;
  }

  bool start_up() {
    std::string packet = wire::receive_body(client_.get());
    // Only the requests for encryption are that short.
    for (; packet.size() == 4; packet = wire::receive_body(client_.get())) reply("N");
    if (!proxy_.options_.refusal.empty()) {
      reply(proxy_.options_.refusal);
      return false;
    }
    is_replication_ = contains(packet, "\0replication\0"s);
    if (!is_replication_ && proxy_.options_.refuses_ordinary_connections)
      return fail("22023", "the local listen ip and port is not for the gsql client");
    if (packet.starts_with("\0\3"s)) packet.replace(2, 2, "\0\0"s);  // Its driver asks for 3.51.
    server_ = connect_to(proxy_.target_);
    return server_ && send_all(server_.get(), wire::big_endian(packet.size() + 4, 4) + packet);
  }

  bool take_from_client() {
    const auto [type, body] = wire::receive(client_.get());
    if (type == 'Q') {
      const std::string text = body.substr(0, body.size() - 1);
      return is_replication_ ? take_command(text) : take_sql(text);
    }
    if (type == 'd') {
      if (body.size() < 65) return fail("08P01", "insufficient data left in message");
      ++proxy_.statuses_;
      return forward(type, as_postgresql_status(body));
    }
    // The walsender exits without a word, once it has read what came before.
    if (type == 'c' && forward(type, body) && forward('X', "")) {
      while (!read_from(server_.get(), 65536).empty()) continue;
    }
    return false;
  }

  bool take_command(const std::string& text) {
    static const std::regex create{R"re(CREATE_REPLICATION_SLOT "?(\w+)"? LOGICAL "?(\w+)"?)re"};
    static const std::regex drop{R"(DROP_REPLICATION_SLOT "?\w+"?)"};
    static const std::regex start{
        R"re(START_REPLICATION SLOT "?(\w+)"? LOGICAL \w+/\w+( \(.*\))?)re"};
    const std::scoped_lock lock{proxy_.mutex_};
    std::smatch parts;
    if (std::regex_match(text, parts, create)) {
      const bool is_mppdb = parts[2] == "mppdb_decoding";
      if (is_mppdb) proxy_.mppdb_slots_.insert(parts[1]);
      return query(fmt::format("CREATE_REPLICATION_SLOT {} LOGICAL {} NOEXPORT_SNAPSHOT",
                               parts.str(1), is_mppdb ? "test_decoding" : parts.str(2)));
    }
    if (std::regex_match(text, parts, start)) {
      is_mppdb_ = proxy_.mppdb_slots_.contains(parts[1]);
      return query(std::regex_replace(text, std::regex{R"( \("parallel-decode-num" '1'\))"}, ""));
    }
    if (text == "IDENTIFY_SYSTEM" || std::regex_match(text, drop)) return query(text);
    // Older servers take no SQL here. These are what the driver needs of a newer one.
    if (text.starts_with("set dolphin.")) return reply(complete("SET") + ready());
    if (text.starts_with("show dolphin.")) return query("SELECT 'off'");
    if (contains(text, "'dolphin'") || contains(text, "typname = 'year'")) return query(text);
    return fail("42601", "replication command parser returned 1");
  }

  bool take_sql(const std::string& text) {
    if (text == "SELECT * FROM pg_catalog.pg_replication_slots") {
      const std::scoped_lock lock{proxy_.mutex_};
      return query(fmt::format(
          "SELECT slot_name, CASE WHEN slot_name = ANY ('{{{}}}') THEN 'mppdb_decoding' ELSE "
          "plugin "
          "END AS plugin, slot_type, database, active, restart_lsn, confirmed_flush_lsn AS "
          "confirmed_flush FROM pg_replication_slots",
          fmt::join(proxy_.mppdb_slots_, ",")));
    }
    if (contains(text, "pg_postmaster_start_time()")) return query(text);
    const std::string& defaults = proxy_.options_.logical_decode_options_default;
    if (contains(text, "current_setting('logical_decode_options_default')") && !defaults.empty())
      return reply(wire::row({{"setting", defaults}}) + complete("SELECT 1") + ready());
    return reply(error_response("ERROR", "42704", "unrecognized object") + ready());
  }

  bool take_from_server() {
    auto [type, body] = wire::receive(server_.get());
    if (type == 0) return false;
    if (type == 'E' && is_replication_) {
      return fail(error_field(body, 'C'),
                  std::regex_replace(error_field(body, 'M'), std::regex{"active for PID \\d+"},
                                     "already active"));
    }
    if (type == 'S' && body.starts_with("server_version\0"s))
      body = "server_version\0"s + proxy_.options_.version + '\0';
    if (type == 'd' && body.starts_with('k')) body = as_opengauss_keepalive(body);
    if (type == 'd' && body.starts_with('w'))
      body = body.substr(0, 25) + as_opengauss_line(body.substr(25), is_mppdb_);
    const bool has_dropped = type == 'C' && body.starts_with("DROP_REPLICATION_SLOT");
    return reply(wire::message(type, body) + (has_dropped ? complete("SELECT") : ""));
  }

  OpenGaussProxy& proxy_;
  Descriptor client_;
  Descriptor server_;
  bool is_replication_ = false;
  bool is_mppdb_ = false;
};

OpenGaussProxy::OpenGaussProxy(std::string target, Options options)
    : target_(std::move(target)),
      options_(std::move(options)),
      host_(fresh_address()),
      listener_(listen_on(host_)),
      thread_([this](const std::stop_token& stop) { serve(stop); }) {}

std::string OpenGaussProxy::fatal(std::string_view sqlstate, std::string_view text) {
  return error_response("FATAL", sqlstate, text);
}

void OpenGaussProxy::serve(const std::stop_token& stop) {
  std::list<std::jthread> sessions;
  while (!stop.stop_requested()) {
    pollfd knocking{.fd = listener_.get(), .events = POLLIN};
    if (::poll(&knocking, 1, 10) != 1) continue;
    sessions.emplace_back(
        [this](const std::stop_token& own_stop, Descriptor client) {
          Session{*this, std::move(client)}.run(own_stop);
        },
        Descriptor{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)});
  }
}

}  // namespace walcat::test
