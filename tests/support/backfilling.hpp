#pragma once

#include "support/decoding.hpp"
#include "support/replica.hpp"

namespace walcat::test {

/// Feeds the file from the publication "everything", or from another.
class BackfillTest : public DecodingTest {
 protected:
  explicit BackfillTest(const Cluster::Options& options = {}) : DecodingTest(options) {}

  Words without_destination(const Words& extra = {}) const {
    return walcat({"--create-slot", "--if-not-exists", "--start", "--format=json",
                   "--publication=" + publication, "--backfill"}) +
           extra;
  }
  Words feed(const Words& extra = {}) const {
    return without_destination(Words{"--exactly-once", "-f", file} + extra);
  }
  Outcome drain(const Words& extra = {}) const { return run(feed(extra + Words{"--drain"})); }
  /// In the background, and with frequent scans.
  std::unique_ptr<Process> follow(const Words& extra = {}) {
    auto process = std::make_unique<Process>(feed(extra), hurried());
    await([&] { return db.active("s") || !process->running(); });
    return process;
  }
  void kill(Process& process) {
    ASSERT_EQ(process.stop(SIGKILL).status, 128 + SIGKILL) << process.err();
    await([&] { return !db.active("s"); });
  }

  /// Makes each the next transaction id in turn. It takes steps, because the server lets ids
  /// advance only so far beyond the oldest that is not frozen.
  void skip_to_xids(const std::vector<std::uint32_t>& xids) {
    db.sql("ALTER DATABASE template0 ALLOW_CONNECTIONS true");
    for (const std::uint32_t xid : xids) {
      must_run({system_server() + "/vacuumdb", "-aF"}, launch());
      db.stop();
      const std::string statuses = fmt::format("{}/pg_xact/{:04X}", db.data_dir(), xid >> 20U);
      write_file(statuses, std::string(std::size_t{256} << 10U, '\0'));
      give_to_server_user(statuses);
      must_run({system_server() + "/pg_resetwal", "-x", std::to_string(xid), db.data_dir()},
               {.as_server_user = true});
      db.start();
    }
  }

  std::size_t lines_of(const std::string& op) const {
    return count(output(), R"({"op":")" + op + '"');
  }
  void await_lines(const std::string& op, std::size_t least = 1) const {
    await([&] { return lines_of(op) >= least; });
  }
  /// The table and the reason of each such line, in order.
  std::string reasons(const std::string& op) const {
    return jq(fmt::format(R"(select(.op == "{}") | .table + ":" + .reason)", op), output());
  }
  /// Empty if the lines make a true copy of the published tables.
  std::string faults_of(const std::string& lines) {
    Replay replay;
    replay.read(lines);
    return replay.compare(db.session(), publication);
  }
  std::string faults() { return faults_of(output()); }

  std::string publication = "everything";
};

}  // namespace walcat::test
