#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "support/process.hpp"
#include "walcat/base/descriptor.hpp"
#include "walcat/base/lsn.hpp"

namespace walcat::test {

/// Plays a 9.6 walsender step by step, for what a real server cannot be made to do.
class ScriptedServer {
 public:
  ScriptedServer();

  Environment environment() const;

  /// Lets a client in, and answers its IDENTIFY_SYSTEM.
  void accept();
  std::string expect_command();
  void complete_command();
  void begin_copy();
  void send_copy_data(const std::string& bytes);

  struct Status {
    Lsn written;
    Lsn flushed;
  };
  /// The next status packet; nothing if the client ends the copy or leaves instead.
  std::optional<Status> next_status();
  void end_copy();

  static std::string xlog_data(Lsn start, const std::string& payload);
  static std::string keepalive(Lsn wal_end, bool reply_requested);

 private:
  void send(char type, const std::string& body);

  std::string host_;
  Descriptor listener_;
  Descriptor client_;
};

}  // namespace walcat::test
