#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/target/database.hpp"
#include "walcat/target/settings.hpp"
#include "walcat/target/stored.hpp"

namespace walcat::target::postgresql {

/// A value of type text[] in the binary format, which needs no escapes.
class TextArray {
 public:
  explicit TextArray(std::size_t size);
  /// The text is in the session's encoding. Nothing stands for NULL.
  void add(std::optional<std::string_view> text);
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// The first is a text, and the second a text[]. Both are in UTF-8.
using Parameter = std::variant<std::string, std::vector<std::string>, TextArray>;

/// DDL, which is in UTF-8 like all SQL here.
struct Statement {
  /// The first of these that succeeds is the one that counts. Each may be several statements.
  std::vector<std::string> ways;
  /// Names what the target lacks if all ways fail. If this is empty, that failure is a Refusal.
  std::string omission;
};

using Statements = std::vector<Statement>;

/// A connection to the target. It sends statements without waiting for their results, so that many
/// cost one round trip. A lost connection throws `disconnected`.
class Session {
 public:
  using Handler = std::function<void(Rows)>;

  /// It uses the encoding of `source` if the target has the same, and UTF-8 otherwise.
  Session(const pg::Parameters& parameters, const pg::Connection& source, Waiter& waiter);

  int server_version() const { return connection_.server_version(); }
  /// As in Batcher.
  bool takes_bytes() const { return takes_bytes_; }
  /// False behind a connection pooler.
  bool is_own() const { return is_own_; }

  /// The statements that follow are for this place.
  void move_to(Place place) { place_ = place; }
  Place place() const { return place_; }
  /// Begins a transaction. It has its own settings, because a pooler may share the session.
  void begin() { begin("READ COMMITTED"); }
  /// The same, with one snapshot and the portable styles.
  void begin_reading();
  /// The handler runs within a later `wait`, and must not use the session.
  void send(const std::string& sql, std::vector<Parameter> parameters = {}, Handler handler = {});
  /// It needs the function that Store installs.
  void send(const Statements& statements);
  /// Reads all results, and throws the Refusal of the first statement that has failed.
  void wait();
  /// Reads all results, and throws no Refusal.
  void discard();
  Rows query(const std::string& sql, std::vector<Parameter> parameters = {});
  /// Runs a COPY FROM STDIN. `more` appends to its argument, and returns false at the end.
  void copy(const std::string& sql, const std::function<bool(std::string&)>& more);

  /// Runs statements that end with a COPY TO STDOUT, and passes its lines on.
  void copy_out(const std::string& sql, const std::function<void(std::string_view)>& take);

  /// The warnings of omitted DDL since the last call.
  std::vector<std::string> take_omissions() { return std::exchange(omissions_, {}); }

 private:
  struct Awaited {
    Place place;
    Handler handler;
  };

  void begin(std::string_view mode);
  void flush();
  pg::Result next_result();
  void require(bool succeeded) const;
  void check(const pg::Result& result, Place place) const;

  pg::Connection connection_;
  Encoding encoding_;
  bool takes_bytes_ = false;
  bool is_own_ = false;
  std::string settings_;
  Place place_;
  std::vector<Awaited> awaited_;
  std::size_t unflushed_ = 0;
  std::vector<std::string> omissions_;
};

/// Throws if the URL is malformed.
pg::Parameters parameters_of(const Settings& settings);

}  // namespace walcat::target::postgresql
