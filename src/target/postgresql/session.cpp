#include "walcat/target/postgresql/session.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/big_endian.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/pg/client/copy_reader.hpp"
#include "walcat/target/sql.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::target::postgresql {
namespace {

constexpr Oid text_type = 25;
constexpr Oid text_array_type = 1009;
/// libpq buffers without a limit, so the session waits for the socket after this many bytes.
constexpr std::size_t most_unflushed = std::size_t{256} << 10U;

// The role's and the database's own settings must not change how values are read or compared, end
// a long statement, hide rows, or let a commit return before it is durable.
constexpr const char* settings_query = R"(
SELECT name, value FROM (VALUES
  ('search_path', ''), ('standard_conforming_strings', 'on'), ('array_nulls', 'on'),
  ('transform_null_equals', 'off'), ('quote_all_identifiers', 'off'), ('DateStyle', 'ISO'),
  ('IntervalStyle', 'postgres'), ('extra_float_digits', '3'), ('lc_monetary', 'C'),
  ('xmloption', 'content'), ('exit_on_error', 'off'), ('row_security', 'off'), ('jit', 'off'),
  ('max_parallel_workers_per_gather', '0'), ('statement_timeout', '0'), ('lock_timeout', '0'),
  ('idle_in_transaction_session_timeout', '0'), ('transaction_timeout', '0'),
  ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'local')))
  settings (name, value)
WHERE current_setting(name, true) IS NOT NULL)";

// With these, the server soon ends the session of a walcat that has died, and so frees its locks.
constexpr const char* own_session_query = R"(
SELECT set_config(name, value, false) FROM (VALUES
  ('tcp_keepalives_idle', '15'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '6'),
  ('tcp_user_timeout', '45000'), ('client_connection_check_interval', '1s')) settings (name, value)
WHERE current_setting(name, true) IS NOT NULL AND pg_backend_pid() = {})";

pg::Connection open_target(const pg::Parameters& parameters, Waiter& waiter) {
  try {
    return pg::open_helper_connection(parameters, waiter);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    throw Error{error.kind(), fmt::format("could not connect to the target: {}", error.what())};
  }
}

std::string encoding_name(const pg::Connection& connection) {
  const char* const name = PQparameterStatus(connection.handle(), "server_encoding");
  return name != nullptr ? name : "";
}

Refusal::Kind kind_of(const pg::Result& result) {
  using enum Refusal::Kind;
  const std::string_view state = result.sqlstate();
  if (state == pg::sqlstate::check_violation && result.error_field(PG_DIAG_CONSTRAINT_NAME).empty())
    return homeless;
  if (state.starts_with("40") || state == pg::sqlstate::lock_not_available) return passing;
  if (state == pg::sqlstate::unique_violation) return duplicate;
  if (state == pg::sqlstate::insufficient_privilege) return right;
  return state.starts_with("22") || state.starts_with("23") ? row : other;
}

}  // namespace

TextArray::TextArray(std::size_t size) {
  // One dimension, a flag that the server ignores, the elements' type, the size and the first
  // index.
  for (const std::size_t number : std::array<std::size_t, 5>{1, 0, text_type, size, 1})
    append_big_endian(bytes_, static_cast<std::uint32_t>(number));
}

void TextArray::add(std::optional<std::string_view> text) {
  append_big_endian(bytes_, text ? static_cast<std::uint32_t>(text->size()) : UINT32_MAX);
  if (text) bytes_ += *text;
}

Session::Session(const pg::Parameters& parameters, const pg::Connection& source, Waiter& waiter)
    : connection_(open_target(parameters, waiter)),
      takes_bytes_(encoding_name(connection_) == encoding_name(source)) {
  if (takes_bytes_) encoding_ = source.server_encoding();
  const int pid = PQbackendPID(connection_.handle());
  const std::vector<pg::Result> results =
      connection_.execute_all(fmt::format("SET client_encoding = {}; {}; {}",
                                          literal(takes_bytes_ ? encoding_name(source) : "UTF8"),
                                          fmt::format(own_session_query, pid), settings_query),
                              "set up the target's session");
  if (!results.back().succeeded()) {
    throw Error{ErrorKind::server,
                "could not set up the target's session: " + results.back().error_message()};
  }
  is_own_ = results.front().rows() > 0;
  if (is_own_) connection_.set_watchdog(parameters, pid);
  std::vector<std::string> calls;
  calls.reserve(static_cast<std::size_t>(results.back().rows()));
  for (int row = 0; row < results.back().rows(); ++row) {
    calls.push_back(fmt::format("pg_catalog.set_config('{}', '{}', true)",
                                results.back().value("name", row),
                                results.back().value("value", row)));
  }
  settings_ = fmt::format("SELECT {}", fmt::join(calls, ", "));
}

void Session::begin(std::string_view mode) {
  send(fmt::format("BEGIN ISOLATION LEVEL {}", mode));
  send(settings_);
}

void Session::begin_reading() {
  begin("REPEATABLE READ READ ONLY");
  send(value::set_styles(value::Styles::portable, /*local=*/true));
}

void Session::send(const std::string& sql, std::vector<Parameter> parameters, Handler handler) {
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> sizes;
  for (Parameter& parameter : parameters) {
    if (const auto* const texts = std::get_if<std::vector<std::string>>(&parameter)) {
      TextArray array{texts->size()};
      for (const std::string& text : *texts) array.add(encoding_.from_utf8(text));
      parameter = std::move(array);
    }
    auto* const text = std::get_if<std::string>(&parameter);
    if (text != nullptr) *text = encoding_.from_utf8(*text);
    const std::string& bytes = text != nullptr ? *text : std::get<TextArray>(parameter).bytes();
    types.push_back(text != nullptr ? text_type : text_array_type);
    values.push_back(bytes.data());
    sizes.push_back(static_cast<int>(bytes.size()));
    unflushed_ += bytes.size();
  }
  const std::vector<int> binary(parameters.size(), 1);
  PGconn* const handle = connection_.handle();
  require(PQenterPipelineMode(handle) == 1 &&
          PQsendQueryParams(handle, encoding_.from_utf8(sql).c_str(),
                            static_cast<int>(parameters.size()), types.data(), values.data(),
                            sizes.data(), binary.data(), /*resultFormat=*/0) == 1);
  awaited_.push_back({place_, std::move(handler)});
  unflushed_ += sql.size();
  if (unflushed_ >= most_unflushed) flush();
}

void Session::send(const Statements& statements) {
  for (const auto& [ways, omission] : statements) {
    send("SELECT walcat.run($1, $2::boolean) AS failure", {ways, omission.empty() ? "f" : "t"},
         [this, what = omission](const Rows& rows) {
           if (const std::string failure = rows.text("failure"); !failure.empty())
             omissions_.push_back(printable(fmt::format("the target lacks {}: {}", what, failure)));
         });
  }
}

void Session::wait() {
  if (awaited_.empty()) return;
  require(PQpipelineSync(connection_.handle()) == 1);
  const std::vector<Awaited> awaited = std::exchange(awaited_, {});
  unflushed_ = 0;
  std::exception_ptr failure;
  for (const auto& [place, handler] : awaited) {
    pg::Result result = next_result();
    next_result();  // A null follows each statement's result.
    if (failure) continue;
    try {
      check(result, place);
      if (handler) handler({std::move(result), encoding_});
    } catch (const Refusal&) {
      failure = std::current_exception();
    }
  }
  require(next_result().status() == PGRES_PIPELINE_SYNC &&
          PQexitPipelineMode(connection_.handle()) == 1);
  if (failure) std::rethrow_exception(failure);
}

void Session::discard() {
  try {
    wait();
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the caller undoes the statements
  }
  omissions_.clear();
}

Rows Session::query(const std::string& sql, std::vector<Parameter> parameters) {
  Rows result{pg::Result{}, encoding_};
  send(sql, std::move(parameters), [&](Rows rows) { result = std::move(rows); });
  wait();
  return result;
}

void Session::copy(const std::string& sql, const std::function<bool(std::string&)>& more) {
  wait();  // libpq has no COPY in a pipeline.
  PGconn* const handle = connection_.handle();
  require(PQsendQuery(handle, encoding_.from_utf8(sql).c_str()) == 1);
  pg::Result result = next_result();
  if (result.status() == PGRES_COPY_IN) {
    std::string block;
    for (bool has_more = true; has_more; block.clear()) {
      has_more = more(block);
      require(PQputCopyData(handle, block.data(), static_cast<int>(block.size())) == 1);
      flush();
    }
    require(PQputCopyEnd(handle, nullptr) == 1);
    result = next_result();
  }
  next_result();
  check(result, place_);
}

void Session::copy_out(const std::string& sql, const std::function<void(std::string_view)>& take) {
  wait();
  pg::CopyReader copy{connection_};
  copy.begin(encoding_.from_utf8(sql));
  while (!copy.is_done()) {
    if (const auto line = copy.next()) {
      take(*line);
    } else if (!copy.is_done()) {
      connection_.waiter().await(copy.watch());
    }
  }
  check(copy.result(), place_);
}

void Session::flush() {
  unflushed_ = 0;
  // Read meanwhile, or the server could wait for room for its results, and stop reading.
  while (PQflush(connection_.handle()) > 0) require(connection_.await_input(never));
}

pg::Result Session::next_result() {
  while (PQisBusy(connection_.handle()) != 0) require(connection_.await_input(never));
  return pg::Result{PQgetResult(connection_.handle())};
}

void Session::require(bool succeeded) const {
  if (!succeeded) throw connection_.loss("use the target");
}

void Session::check(const pg::Result& result, Place place) const {
  if (result.succeeded()) return;
  const std::string_view state = result.sqlstate();
  require(!state.empty());
  std::string message{result.error_field(PG_DIAG_MESSAGE_PRIMARY)};
  if (const std::string_view detail = result.error_field(PG_DIAG_MESSAGE_DETAIL); !detail.empty())
    message += fmt::format(" ({})", detail);
  message = encoding_.to_utf8(message);
  // These have to do with the server, and not with the statement: it is going down, has become a
  // standby, or is short of something.
  for (const std::string_view of_server : {"08", "25006", "25P0", "53", "57", "58"}) {
    if (state.starts_with(of_server))
      throw Error{ErrorKind::disconnected, "could not use the target: " + printable(message)};
  }
  Refusal refusal{kind_of(result), message, place};
  refusal.table = {encoding_.to_utf8(result.error_field(PG_DIAG_SCHEMA_NAME)),
                   encoding_.to_utf8(result.error_field(PG_DIAG_TABLE_NAME))};
  throw Refusal{refusal};
}

pg::Parameters parameters_of(const Settings& settings) {
  return {pg::make_conninfo({.database = settings.address}, "walcat").keywords};
}

}  // namespace walcat::target::postgresql
