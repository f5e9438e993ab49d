#include "walcat/stream/session.hpp"

#include <algorithm>

#include "walcat/base/log.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::stream {
namespace {

using namespace std::chrono_literals;

// How much is read, or for how long, before timers, signals and the sink get their turn.
constexpr std::size_t bytes_a_turn = std::size_t{256} << 10U;
constexpr Duration time_a_turn = 5ms;

// How long a reader may read nothing before we stop waiting for it to empty the pipe.
constexpr Duration reader_patience = 2s;

// A terminal's Ctrl-C kills the reader too, with whatever it has read and not yet passed on. We
// must not confirm that by being the quicker of the two.
constexpr Duration reader_demise = 250ms;

// A server that has nothing for us tells how far it is only when it has caught up, which under
// constant writes may be never. Nor does it if we have confirmed all that it has. So a run that
// is to end asks.
constexpr Duration enquiry_interval = 1s;
// An idle server says nothing unless it is asked, and the metrics tell when it last did.
constexpr Duration contact_interval = 10s;

}  // namespace

Session::Session(pg::CopyStream& copy, Delivery& delivery, pg::ServerCatalog& catalog,
                 const std::string& slot, const StreamSettings& settings, Waiter& waiter)
    : copy_(copy),
      delivery_(delivery),
      catalog_(catalog),
      slot_(slot),
      settings_(settings),
      waiter_(waiter),
      pacer_(copy.is_unix_socket()) {}

Session::Ending Session::run() {
  const Ending ending = stream();
  if (waiter_.out_of_time()) delivery_.close();

  const sink::State& state = delivery_.tend();
  delivery_.positions().observe(state, /*listening=*/false, Clock::now());
  if (!state.failure && ending == Ending::finished) {
    part(never);
    return ending;
  }

  try {
    // Of the sink's failures, only these leave what came before them beyond doubt.
    const bool confirm = !state.failure || state.failure->kind() == ErrorKind::write ||
                         state.failure->kind() == ErrorKind::rejected;
    part(Clock::now() + stop_grace, confirm);
  } catch (const Error& error) {
    if (!advise(error).retry && error.kind() != ErrorKind::interrupted && !state.failure) throw;
    log::debug("{}", error.what());  // We are leaving for a reason of our own.
  }
  if (state.failure) throw Error{*state.failure};
  return ending;
}

Session::Ending Session::stream() {
  tend();
  while (!waiter_.out_of_time()) {
    if (listening() && (read_at_ == never || Clock::now() >= read_at_)) receive();
    if (!winding_down_ && has_all_it_wants()) {
      winding_down_ = true;
      delivery_.sync();
    }
    const sink::State& state = tend();
    if (state.failure || (winding_down_ && wound_down(state))) break;
    const Instant now = Clock::now();
    if (now >= stall_time()) return Ending::stalled;
    catalog_.disconnect_if_idle(now);
    wait();
  }
  return Ending::finished;
}

bool Session::has_all_it_wants() const {
  const Relay& relay = delivery_.relay();
  return (relay.end_reached_by() && !relay.backed_up()) ||
         (waiter_.stop_requested() && !relay.in_transaction());
}

bool Session::listening() const {
  return !has_all_it_wants() && !delivery_.sink().full() && !delivery_.relay().backed_up();
}

void Session::receive() {
  read_at_ = Clock::now();
  const Instant turn_ends = read_at_ + time_a_turn;
  for (std::size_t bytes = 0; bytes < bytes_a_turn && listening();) {
    const auto message = copy_.receive();
    if (message) {
      if (std::exchange(last_news_, read_at_) != read_at_) delivery_.meter().note_contact(read_at_);
      take(*message);
      bytes += message->size();
      continue;
    }
    read_at_ = expiry(Clock::now(), pacer_.pause());
    if (read_at_ > turn_ends) return;
    waiter_.wait({.deadline = read_at_});  // Too short to be worth a write.
  }
}

void Session::take(std::string_view message) {
  const wire::Frame frame = wire::parse_frame(message);
  if (const auto* data = std::get_if<wire::XLogData>(&frame)) {
    pacer_.note_message(message.size(), data->sent);
    delivery_.relay().take(*data);
    return;
  }
  const auto& keepalive = std::get<wire::Keepalive>(frame);
  delivery_.relay().take(keepalive);
  if (keepalive.reply_requested) {
    delivery_.positions().request_reply(Clock::now());
  } else {
    pacer_.note_caught_up();
    if (copy_.awaits_answer_to_any_keepalive()) delivery_.positions().request_heartbeat();
  }
}

const sink::State& Session::tend() {
  Positions& positions = delivery_.positions();
  for (;;) {
    const sink::State& state = delivery_.tend();
    if (state.failure) return state;
    const Instant now = Clock::now();
    positions.observe(state, listening(), now);
    if (positions.take_sync(now)) {
      delivery_.sync();
      continue;
    }
    if (positions.status_due(now) || now >= enquiry_time())
      send_status(/*quietly=*/positions.is_heartbeat());
    return state;
  }
}

bool Session::wound_down(const sink::State& state) {
  if (settings_.peek) return true;  // Nothing depends on the sink, which is flushed afterwards.
  if (!state.syncing) {
    reader_deadline_ = reader_in_doubt_until();
    return Clock::now() >= reader_deadline_;
  }
  const bool only_unread =
      state.unread && !state.undelivered && (!settings_.drain || waiter_.stop_requested());
  reader_deadline_ = only_unread ? delivery_.stuck_since() + reader_patience : never;
  if (Clock::now() < reader_deadline_) return false;
  // A script may wait for us to exit before it reads, which pg_recvlogical allows.
  if (!waiter_.stop_requested()) {
    log::debug("nothing is being read from the pipe; confirming what it holds");
    delivery_.sink().assume_read();
  }
  return true;
}

Instant Session::reader_in_doubt_until() const {
  const bool at_stake =
      waiter_.stop_requested() && delivery_.state().has_reader && delivery_.unconfirmed();
  return at_stake ? waiter_.stop_time() + reader_demise : Instant{};
}

Instant Session::enquiry_time() const {
  const Relay& relay = delivery_.relay();
  if (!listening() || relay.would_misread_a_reply()) return never;
  // The watchdog should hear of a silence only if the server was asked to end it.
  const Instant after_silence = last_news_ + timeouts::scaled(timeouts::silence);
  if (relay.in_transaction()) return after_silence;
  const bool past_endpos = settings_.end && delivery_.positions().received() >= settings_.end;
  if (relay.draining() || past_endpos) return last_news_ + enquiry_interval;
  return settings_.watching.metrics_address.empty()
             ? after_silence
             : std::min(after_silence, last_news_ + contact_interval);
}

Instant Session::stall_time() const {
  const Instant since = delivery_.stuck_since();
  // A stop has a time limit of its own, and so has a reader that `wound_down` waits for.
  if (since == never || waiter_.stop_requested() || reader_deadline_ != never) return never;
  return expiry(since, settings_.stall_timeout);
}

void Session::wait() {
  Watch server = listening() && read_at_ == never ? copy_.watch() : Watch{};
  server.deadline =
      std::min({server.deadline, listening() ? read_at_ : never, delivery_.positions().deadline(),
                stall_time(), enquiry_time(), reader_deadline_});
  // Tending the sink may have brought the end of the last transaction.
  if (!winding_down_ && has_all_it_wants()) return;
  waiter_.wait(server, delivery_.watch());
}

void Session::send_status(bool quietly) {
  const Instant now = Clock::now();
  wire::StandbyStatus status = delivery_.positions().report(now);
  if (now < reader_in_doubt_until()) status.flushed = reported_;
  // Without a flush position the server goes by the other when it shuts down.
  if (settings_.peek) status = {.written = delivery_.positions().received()};
  status.reply_requested = now >= enquiry_time();
  if (status.reply_requested) last_news_ = now;
  if (!quietly) {
    log::debug("confirming write up to {}, flush to {} (slot {})", status.written.text(),
               status.flushed.text(), slot_);
  }
  copy_.send(wire::encode(status, std::chrono::system_clock::now()));
  reported_ = status.flushed;
  delivery_.meter().note_confirmed(reported_);
}

void Session::part(Instant deadline, bool confirm) {
  if (confirm) send_status(/*quietly=*/false);
  waiter_.allow(parting_grace);
  copy_.end(deadline);
  delivery_.note_confirmed(reported_);
}

}  // namespace walcat::stream
