// The samples were written by walcat, and stand for files that users have. They must never change.
#include "walcat/source/backfill/stored_states.hpp"

#include <gtest/gtest.h>

#include "fuzz/memory_states.hpp"
#include "support/files.hpp"
#include "support/programs.hpp"
#include "unit/memory_files.hpp"
#include "walcat/sink/file/checkpoint.hpp"
#include "walcat/sink/pipe/destination.hpp"
#include "walcat/sink/state_file/state_file_sink.hpp"
#include "walcat/source/stream_tail.hpp"

namespace walcat::test {
namespace {

using source::backfill::TableStates;

class StoredStates : public ::testing::Test {
 protected:
  static std::string sample(const std::string& name) {
    return read_file(source_dir() + "/tests/data/" + name);
  }

  static sink::Stored load_state_file(const std::string& name) {
    const TempDir folder;
    write_file(folder / "state", sample(name));
    const auto destination = sink::pipe_destination("-");
    return sink::with_state_file(destination.open, folder / "state", "deb")
        ->take_stored()
        .value_or(sink::Stored{});
  }

  TableStates& load_backfill(const SourceStates& states) {
    for (const auto& [name, state] : states) store.set_state(name, state);
    return backfill_.emplace(store, meter_);
  }

  MemoryStates store;

 private:
  report::Meter meter_;
  std::optional<TableStates> backfill_;
};

TEST_F(StoredStates, ACheckpointOfVersion2OpensWholeAndIsWrittenTheSame) {
  MemoryFiles files;
  files.plant("out.walcat", sample("checkpoint-v2.json"));
  SourceStates states;
  sink::ResumeFile file = sink::checkpoint_file(files, "out");
  const auto checkpoint = sink::load_checkpoint(file, states).value_or(sink::Checkpoint{});
  sink::ResumeFile copy = sink::checkpoint_file(files, "copy");
  copy.change(states);
  sink::store_checkpoint(copy, checkpoint);
  EXPECT_EQ(files.content("copy.walcat"), sample("checkpoint-v2.json"));

  TableStates& backfill = load_backfill(states);
  EXPECT_EQ(backfill.overall().last_seq, 100001U);
  EXPECT_EQ(backfill.edit({"public", "notes"}).stale, "column_renamed");
  EXPECT_TRUE(backfill.edit({"public", "orders"}).needs_copying());

  // What is stored again in the present version says the same.
  const auto tables = backfill.tables();
  backfill.store();
  for (const auto& [name, table] : load_backfill(SourceStates{store.states()}).tables()) {
    EXPECT_EQ(encode_progress(table), encode_progress(tables.at(name)));
    EXPECT_EQ(*table.fingerprint, *tables.at(name).fingerprint);
  }
}

TEST_F(StoredStates, AStateFileOfVersion1OpensWhole) {
  const auto [point, states] = load_state_file("state-file-v1.json");
  EXPECT_EQ(point.position(), Lsn{0x2E0F4B0});
  EXPECT_EQ(states.size(), 5U);

  const source::backfill::TableState& orders = load_backfill(states).edit({"public", "orders"});
  const auto copy = orders.copy.value_or(source::backfill::CopyProgress{});
  EXPECT_EQ(copy.rows, 67998U);
  EXPECT_EQ(copy.cursor.key, std::string("67998") + '\0');
  ASSERT_NE(orders.fingerprint, nullptr);
  EXPECT_TRUE(orders.fingerprint->is_thin);
  EXPECT_NE(orders.fingerprint->columns.at(1).last_label, 0U);
  EXPECT_EQ(copy.order, "1 23 0,");
}

TEST_F(StoredStates, TheLogsOpenWhole) {
  MemoryFiles files;
  files.plant("object.walcat", sample("checkpoint-v2.json"));
  files.plant("log.walcat", sample("checkpoint-v3.jsonl"));
  const auto load = [&](const std::string& path) {
    sink::ResumeFile file = sink::checkpoint_file(files, path);
    SourceStates states;
    const auto checkpoint = sink::load_checkpoint(file, states).value_or(sink::Checkpoint{});
    return std::pair{checkpoint, states};
  };
  // Each log has the earlier sample, and then a line with this position and these changes.
  const Lsn position{0x3000000};
  const SourceStates changes{{"backfill", ""}, {"last_commit", "1 50331648 1798601090000000"}};

  auto [checkpoint, states] = load("object");
  checkpoint.point.move_to(position);
  update(states, changes);
  EXPECT_EQ(load("log"), std::pair(checkpoint, states));

  sink::Stored stored = load_state_file("state-file-v1.json");
  stored.point.move_to(position);
  update(stored.states, changes);
  EXPECT_EQ(load_state_file("state-file-v2.jsonl").point, stored.point);
  EXPECT_EQ(load_state_file("state-file-v2.jsonl").states, stored.states);
}

TEST_F(StoredStates, AStreamTailOfVersion1KeepsItsMeaning) {
  const SourceStates stored{{"stream_tail", "1 96 200 11077205845686115801 304 7"}};
  const StreamTail tail = load_tail(stored);
  EXPECT_EQ(std::pair(tail.begin, tail.end), std::pair(Lsn{96}, Lsn{304}));

  EXPECT_EQ(changes_for(tail), stored);

  source::CommitStamper stamper;
  for (const source::Message& message :
       {source::Message{Lsn{96}, R"({"action":"B"})", change::Role::begin},
        source::Message{Lsn{104}, R"({"action":"T","table":"t"})"}})
    stamper.note(message, hash_of(message));
  EXPECT_EQ(stamper.finish({Lsn{200}, R"({"action":"C"})", change::Role::end}), tail.commit);
  EXPECT_THROW(load_tail({{"stream_tail", "1 96 200"}}), Error);
}

}  // namespace
}  // namespace walcat::test
