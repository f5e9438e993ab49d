// A checkpoint of version 1 is made here by the rules of that format, without walcat's code for it.
#include <fcntl.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>
#include <zlib.h>

#include "support/decoding.hpp"

namespace walcat::test {
namespace {

class ReleasedCheckpoint : public DecodingTest {
 protected:
  static std::uint64_t crc_of(std::string_view text) {
    const std::vector<Bytef> bytes{text.begin(), text.end()};
    return ::crc32_z(0, bytes.data(), bytes.size());
  }

  /// Writes the file with `covered` and `rest`, and a checkpoint between the two.
  void plant(const std::string& covered, const std::string& rest, Lsn position,
             const nlohmann::json& more) {
    write_file(file, covered + rest);
    struct statx status{};
    ASSERT_EQ(::statx(AT_FDCWD, file.c_str(), 0, STATX_INO | STATX_BTIME, &status), 0);
    const bool has_birth = (status.stx_mask & STATX_BTIME) != 0;
    nlohmann::json fields{
        {"version", 1},
        {"slot", "s"},
        {"cluster", db.sql("SELECT system_identifier FROM pg_control_system()")},
        {"timeline", 1},
        {"on_standby", false},
        {"position", position.text()},
        {"plugin", "pgoutput"},
        {"options", {"--format=json", "--publication=everything"}},
        {"inode", status.stx_ino},
        {"birth",
         has_birth ? (status.stx_btime.tv_sec * 1'000'000'000) + status.stx_btime.tv_nsec : 0},
        {"offset", covered.size()},
        {"content_crc", crc_of(covered)},
        {"tail_crc", crc_of(covered)}};
    fields.update(more);
    fields["checksum"] = crc_of(fields.dump());
    write_file(file + ".walcat", fields.dump(2) + "\n");
  }

  Outcome go_on(const Words& extra = {}) {
    return run(stream(Words{"--exactly-once"} + as_json + until_now() + extra));
  }
  std::string stored(const std::string& filter) const {
    return jq(filter, read_file(file + ".walcat"));
  }

  const Words as_json{"--format=json", "--publication=everything"};
  const Words with_snapshot{"--create-slot", "--if-not-exists", "--snapshot"};
};

TEST_F(ReleasedCheckpoint, AStreamGoesOnFromItWithoutARepeatOrAGap) {
  create_slots("pgoutput");
  insert(2);
  const Lsn position = db.wal_end();
  const std::string covered = peek_with_walcat("reference", as_json);
  insert(3);
  const std::string all = peek_with_walcat("reference", as_json);
  // The slot is still before both transactions, and the second was cut short.
  plant(covered, all.substr(covered.size(), 30), position, nlohmann::json::object());
  EXPECT_EQ(go_on(), silent_success);
  EXPECT_EQ(output(), all);
  EXPECT_EQ(stored(".offset"), std::to_string(all.size()));
}

TEST_F(ReleasedCheckpoint, AStreamFollowsItsFinishedSnapshot) {
  create_slots("pgoutput");
  const std::string rows = "{\"op\":\"read\"}\n";
  plant(rows, "", db.confirmed("s"),
        {{"snapshot", {{"complete", false}, {"offset", 0}, {"content_crc", 0}}}});
  insert(1);
  EXPECT_EQ(go_on(with_snapshot), silent_success);
  EXPECT_EQ(output(), rows + peek_with_walcat("reference", as_json));
  EXPECT_EQ(stored(".snapshot.complete"), "true");
}

TEST_F(ReleasedCheckpoint, ABackfillCopiesWhatItsSnapshotHeld) {
  insert(2);
  create_slots("pgoutput");
  plant("{\"op\":\"read\"}\n", "", db.confirmed("s"),
        {{"snapshot", {{"complete", true}, {"offset", 0}, {"content_crc", 0}}}});
  db.sql("CREATE TABLE altered (id int PRIMARY KEY)");
  db.sql("ALTER TABLE altered ADD n int DEFAULT 1");
  EXPECT_EQ(run(stream(as_json + Words{"--exactly-once", "--backfill", "--drain"})),
            silent_success);
  EXPECT_EQ(jq(".table", output()), "null altered altered t t t t");
}

TEST_F(ReleasedCheckpoint, ItsInterruptedSnapshotIsReplaced) {
  insert(2);
  const std::string older = "{\"op\":\"older\"}\n";
  plant(older, "{\"op\":\"read\"}\n{\"op", {},
        {{"snapshot",
          {{"complete", false}, {"offset", older.size()}, {"content_crc", crc_of(older)}}}});
  EXPECT_THAT(go_on(with_snapshot), exits(0, "the last snapshot was interrupted"));
  EXPECT_EQ(jq(".op", output()), "older snapshot_begin read read snapshot_end");
}

}  // namespace
}  // namespace walcat::test
