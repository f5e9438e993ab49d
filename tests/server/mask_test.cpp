#include <filesystem>

#include "support/decoding.hpp"
#include "support/targets.hpp"

namespace walcat::test {
namespace {

using ::testing::MatchesRegex;

constexpr const char* mask_secret = "0123456789abcdef";

/// Each clear value of a masked column has "hush" in it.
template <typename Base>
class WithKey : public Base {
 protected:
  WithKey() { write_file(key_file, fmt::format("{}\r\n", mask_secret)); }

  Words masks(const Words& given) const {
    Words words{"--mask-key-file=" + key_file};
    for (const std::string& mask : given) words.push_back("--mask=" + mask);
    return words;
  }

  std::string key_file = this->folder / "key";
};

class Masks : public WithKey<ServerTest> {
 protected:
  Masks() { db.sql("CREATE PUBLICATION everything FOR ALL TABLES"); }

  Outcome copy(const Words& extra) const {
    return run(walcat({"--publication=everything", "--to=file:" + file, "--drain"}) + extra);
  }

  Outcome peek_at(const Words& extra) const { return run(walcat({"--peek"}) + extra); }

  /// All that walcat has written to the folder.
  std::string files() const {
    std::string all;
    for (const auto& entry : std::filesystem::directory_iterator{folder.path()})
      all += read_file(entry.path());
    return all;
  }
};

TEST_F(Masks, FitTheirColumnsAndKeepEqualValuesEqual) {
  db.sql(R"(
    CREATE EXTENSION pgcrypto; CREATE EXTENSION citext; CREATE DOMAIN code AS varchar(6);
    CREATE TABLE person (id int2 PRIMARY KEY, wide int8, name text, short code, padded char(22), folded citext,
                         mail varchar(15), u uuid, b bytea, born date, pay numeric(6, 2), nothing text);
    INSERT INTO person VALUES (7, 7, 'hush', 'hush', 'hush', 'HUSH', 'hush@a.org', gen_random_uuid(), 'hush',
                               '2000-01-01', 1, NULL))");
  ASSERT_THAT(
      copy(masks({"person.*=hash", "MAIL = Email", "born=null", "pay=Const:5", "nothing=const:x"})),
      exits(0));
  const auto value = [&](const char* column) {
    return jq(fmt::format(R"(select(.op == "read") | .new.{} | tostring)", column), output());
  };
  const std::string hmac =
      db.sql(fmt::format("SELECT encode(hmac('hush', '{}', 'sha256'), 'hex')", mask_secret));
  EXPECT_EQ(value("name"), hmac.substr(0, 20));
  EXPECT_EQ(value("folded"), hmac.substr(0, 20));
  EXPECT_EQ(value("short"), hmac.substr(0, 6));
  EXPECT_EQ(value("b"), "\\x" + hmac.substr(0, 32));
  EXPECT_THAT(output(), AllOf(HasSubstr(hmac.substr(0, 20) + "  \""), HasSubstr(R"("pay":5.00)")));
  EXPECT_THAT(value("mail"), MatchesRegex("[0-9a-f]{3}@example.com"));
  EXPECT_THAT(value("u"),
              MatchesRegex("[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"));
  EXPECT_NE(value("u"), db.sql("SELECT u FROM person"));
  EXPECT_THAT(value("id"), AllOf(value("wide"), Not("7")));
  EXPECT_EQ(value("born") + value("nothing"), "nullnull");
}

TEST_F(Masks, ReachOldRowsKeysAndDefaultsInEveryFormat) {
  db.sql(R"(
    CREATE TABLE person (name text PRIMARY KEY, nick text NOT NULL DEFAULT 'hush', n int,
                         loud text GENERATED ALWAYS AS (nick || '!') STORED, twice int GENERATED ALWAYS AS (n * 2) STORED);
    ALTER TABLE person REPLICA IDENTITY FULL)");
  db.create_slot("s", "pgoutput");
  db.create_slot("text", "test_decoding");
  db.sql(
      "INSERT INTO person VALUES ('hush1', 'hush2', 21); UPDATE person SET name = 'hush3'; DELETE "
      "FROM person");
  const Words hashes = masks({"name,nick=hash"});
  for (const Words& format : std::vector<Words>{{"--format=json", "--schema-changes"},
                                                {"--format=pretty"},
                                                {"--format=debezium", "-otopic.prefix=p"},
                                                {"--format=wal2json", "-oinclude-default=1"},
                                                {"--format=wal2json", "-oformat-version=2"}}) {
    const Outcome outcome = peek_at(Words{"--publication=everything"} + format + hashes);
    EXPECT_THAT(out_of(outcome) + outcome.err, AllOf(HasSubstr("person"), Not(HasSubstr("hush"))));
  }
  const Words piped{"--publication=everything", "--format=json", "--drain", "--exec=cat"};
  EXPECT_THAT(out_of(run(walcat(piped + hashes))),
              AllOf(HasSubstr("person"), Not(HasSubstr("hush"))));
  // This plugin sends generated columns.
  const Outcome outcome = peek_at(Words{"-Stext", "--format=json"} + hashes);
  EXPECT_THAT(outcome, exits(0, "\"loud\" of table \"public.person\" is hidden"));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr(R"("twice":42)"), Not(HasSubstr("hush"))));
  EXPECT_THAT(peek_at(Words{"-Stext"} + hashes), exits(1, "--mask needs --format"));
}

TEST_F(Masks, HideWhatMayHaveBeenComputedFromThemBeforeItWasDropped) {
  db.create_slot("s", "test_decoding");
  db.sql(R"(
    CREATE TABLE brief (v text, loud text GENERATED ALWAYS AS (v || '!') STORED);
    INSERT INTO brief VALUES ('hush'))");
  db.sql(R"(
    ALTER TABLE t ADD loud text GENERATED ALWAYS AS (v || '!') STORED; INSERT INTO t (v) VALUES ('hush');
    INSERT INTO brief VALUES ('hush'); DROP TABLE brief; ALTER TABLE t DROP loud)");
  const Outcome outcome = peek_at(Words{"--format=json"} + masks({"v=hash"}));
  EXPECT_THAT(outcome, exits(0, "was computed from a masked column"));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr(R"("id":1)"), Not(HasSubstr("hush"))));
  EXPECT_EQ(count(outcome.out, R"("v":")"), 3U);
}

TEST_F(Masks, HideWhatIsComputedFromAColumnThatOnlyTheStreamShowsAsMasked) {
  db.create_slot("s", "test_decoding");
  db.sql("CREATE TABLE later (v text, loud text GENERATED ALWAYS AS (v || '!') STORED)");
  db.sql("INSERT INTO later VALUES ('hush')");
  db.sql("ALTER TABLE later RENAME v TO w");
  EXPECT_THAT(out_of(peek_at(Words{"--format=json"} + masks({"v=hash"}))),
              AllOf(HasSubstr(R"("v":")"), Not(HasSubstr("hush"))));
}

TEST_F(Masks, FoldACitextsLettersAsItsDatabaseDoes) {
  for (const std::string locale : {"C", "C.utf8"}) {
    db.sql(fmt::format("CREATE DATABASE \"{0}\" LOCALE '{0}' ENCODING 'UTF8' TEMPLATE template0",
                       locale));
    Sql session{db.conninfo() + " client_encoding=UTF8 dbname=" + locale};
    session(
        "CREATE EXTENSION citext; CREATE TABLE n AS SELECT unnest('{Éa,éA,éa}'::citext[]) AS v; "
        "CREATE PUBLICATION p FOR TABLE n");
    const std::string out =
        out_of(run(walcat({"-d" + locale, "--create-slot", "--temporary", "--snapshot", "--drain",
                           "--publication=p", "--format=json"}) +
                   masks({"v=hash"})));
    EXPECT_EQ(jq("[., inputs | .new.v // empty] | map(strings) | unique | length", out),
              session("SELECT count(DISTINCT v) FROM n"));
  }
}

TEST_F(Masks, ThatDoNotFitStopTheRunBeforeItHasMadeAnything) {
  db.sql(R"(
    CREATE DOMAIN zip AS text CHECK (VALUE ~ '^\d{5}$');
    CREATE TABLE person (id int PRIMARY KEY, code varchar(8) UNIQUE, login varchar(8), born date NOT NULL,
                         age int CHECK (age < 150), zip zip, tiny varchar(3), friend int REFERENCES person);
    CREATE UNIQUE INDEX ON person (lower(login)); CREATE UNIQUE INDEX ON t (v) NULLS NOT DISTINCT)");
  for (const auto& [mask, reason] : std::to_array<std::pair<const char*, const char*>>({
           {"person.nope=hash", "matches no column"},
           {"code=hash", "two values could get the same result"},
           {"login=hash", "unique index \"person_lower_idx\""},
           {"t.id=const:1", "all rows would get the same value"},
           {"t.v=null", "all rows would get the same value"},
           {"born=hash", "its type is date"},
           {"born=null", "NOT NULL"},
           {"born=const:soon", "invalid input syntax"},
           {"age=hash", "constraint \"person_age_check\""},
           {"age=email", "that mask is for text"},
           {"zip=hash", "its domain"},
           {"tiny=email", "needs 13 characters"},
           {"tiny=const:four", "only 3 characters"},
           {"person.id=hash", "foreign key \"person_friend_fkey\""},
           {"zip=scramble", "HOW is hash, email, null or const:TEXT"},
       })) {
    EXPECT_THAT(copy(masks({mask})), exits(1, reason)) << mask;
  }
  EXPECT_THAT(copy({"--mask=v=hash"}), exits(1, "need --mask-key-file"));
  EXPECT_THAT(run(walcat({"--check", "--publication=everything"}) + masks({"born=null"})).out,
              AllOf(StartsWith("CRITICAL"), HasSubstr("NOT NULL")));
  write_file(key_file, "short\n");
  EXPECT_THAT(copy(masks({"v=hash"})), exits(1, "fewer than 16 bytes"));
  EXPECT_EQ(slots() + output(), "");
}

TEST_F(Masks, FollowTheirColumnsThroughTheBacklogAndStopAtANewMisfit) {
  db.sql("CREATE TABLE gone (v text)");
  const Words hashes = masks({"t.v=hash", "gone.v=hash", "*.*_name=hash", "id=hash"});
  db.sql("ALTER TABLE t ADD a_name text");
  ASSERT_THAT(copy(hashes), exits(0));
  db.sql(R"(
    ALTER TABLE t RENAME v TO w; ALTER TABLE t RENAME TO u; INSERT INTO u (w) VALUES ('hush');
    INSERT INTO gone VALUES ('hush'); DROP TABLE gone;
    CREATE TABLE later (b_name text); INSERT INTO later VALUES ('hush'))");
  EXPECT_THAT(copy(hashes), exits(0, "\"w\" of table \"public.u\" is masked"));
  EXPECT_THAT(output(),
              AllOf(HasSubstr("\"w\":\""), HasSubstr("\"b_name\":\""), HasSubstr("gone")));
  db.sql("CREATE TABLE bad (c_name json); INSERT INTO bad VALUES ('\"hush\"'); DROP TABLE bad");
  EXPECT_THAT(copy(masks({"*.*_name=hash", "t.v=hash"})), exits(1, "its type is json"));
  EXPECT_THAT(files(), Not(HasSubstr("hush")));
}

TEST_F(Masks, ThatChangeMakeOnlyTheirTablesStale) {
  db.sql("CREATE TABLE plain AS SELECT 1 AS n; INSERT INTO t (v) VALUES ('hush')");
  ASSERT_THAT(copy(masks({"v=hash"})), exits(0));
  write_file(key_file, mask_secret);
  ASSERT_THAT(copy(masks({"v=hash"})), silent_success);
  write_file(key_file, "another key of 16 bytes");
  ASSERT_THAT(copy(masks({"v=hash"})), exits(0, "stale: mask_changed"));
  ASSERT_THAT(copy(masks({"v=email"})), exits(0, "stale: mask_changed"));
  EXPECT_EQ(jq(R"(select(.op == "backfill_end") | .table)", output()), "plain t t t");

  // Without a backfill nothing could tell the consumer, so the file refuses them.
  const Words plain =
      stream_to(folder / "plain", {"-Sother", "--create-slot", "--if-not-exists", "--drain",
                                   "--exactly-once", "--publication=p", "--format=json"});
  ASSERT_THAT(run(plain + masks({"v=hash"})), exits(0));
  EXPECT_THAT(run(plain), exits(1, "the output options have changed"));
}

TEST_F(Masks, KeepABackfillsCursorSecretAndLetItGoOn) {
  db.sql(
      "CREATE TABLE person AS SELECT 'hush' || g AS name FROM generate_series(1, 3000) g; "
      "ALTER TABLE person ADD PRIMARY KEY (name)");
  const Words hashes = masks({"name=hash"});
  const auto live = start(
      walcat({"--publication=everything", "--to=file:" + file, "--backfill-rate=500"}) + hashes);
  await([&] { return count(output(), "\"read\"") > 100; });
  ASSERT_THAT(live->stop(), exits(0));
  // A cursor is stored as a list of bytes.
  EXPECT_THAT(files(), AllOf(HasSubstr("last_key"), Not(HasSubstr("104,117,115,104")),
                             Not(HasSubstr("hush"))));
  ASSERT_THAT(copy(hashes), exits(0));
  EXPECT_EQ(count(output(), "\"read\""), 3000U);
}

class TargetMasks : public WithKey<TargetTest> {
 protected:
  std::string dump() const {
    return must_run({system_server() + "/pg_dump", url_of(other.host())}, launch());
  }
};

TEST_F(TargetMasks, GiveACopyThatJoinsVerifiesAndHasNoClearValue) {
  db.sql(R"(
    ALTER PUBLICATION everything SET (publish_via_partition_root);
    CREATE TABLE person (id serial PRIMARY KEY, first_name text DEFAULT 'hush', pay numeric(6, 2),
                         greeting text GENERATED ALWAYS AS ('Dear ' || first_name) STORED);
    CREATE TABLE visit (person int8 REFERENCES person, town_name text) PARTITION BY LIST (town_name);
    CREATE TABLE visit_1 PARTITION OF visit FOR VALUES IN ('hush');
    ALTER SEQUENCE person_id_seq RESTART 771177;
    INSERT INTO person (pay) SELECT generate_series(1, 50); INSERT INTO visit SELECT id, 'hush' FROM person)");
  const Words all = masks({"*.*_name=hash", "person.id,visit.person=hash", "pay=const:1"});
  ASSERT_THAT(drain(all), exits(0));
  db.sql(R"(
    ALTER TABLE person ADD last_name text DEFAULT 'hush too'; UPDATE person SET first_name = 'hush 2' WHERE pay < 9;
    INSERT INTO person (id) VALUES (5); UPDATE person SET id = 6 WHERE id = 5)");
  EXPECT_THAT(verify(all), exits(0));
  const Outcome outcome = drain(all + Words{"--verbose"});
  EXPECT_THAT(outcome.err, AllOf(Not(HasSubstr("copying table")), Not(HasSubstr("hush"))));
  EXPECT_THAT(verify(all), exits(0));
  EXPECT_EQ(target("SELECT count(*) FROM person JOIN visit ON person = id WHERE greeting = 'Dear ' "
                   "|| first_name"),
            "50");
  EXPECT_THAT(dump(), AllOf(Not(HasSubstr("hush")), Not(HasSubstr("771226"))));

  // The report has only masked keys, and none at all under other masks.
  target("DELETE FROM person");
  const Outcome damaged = verify(all);
  EXPECT_THAT(damaged, exits(2));
  EXPECT_THAT(damaged.out, AllOf(HasSubstr("51 missing"), Not(HasSubstr("(7711"))));
  EXPECT_THAT(verify().out, AllOf(HasSubstr("other filters or masks"), Not(HasSubstr("(7711"))));
}

TEST_F(TargetMasks, ThatAreAddedLaterReplaceTheClearValues) {
  db.sql("ALTER TABLE t ALTER v SET DEFAULT 'hush'; INSERT INTO t DEFAULT VALUES");
  catch_up();
  db.sql("INSERT INTO t DEFAULT VALUES");
  ASSERT_THAT(drain(masks({"v=email"})), exits(0, "mask_changed"));
  EXPECT_THAT(dump(), AllOf(HasSubstr("@example.com"), Not(HasSubstr("hush"))));
  EXPECT_THAT(verify(masks({"v=email"})), exits(0));
}

TEST_F(TargetMasks, AreRefusedOnTheBoundsOfAPartitionThatIsCopiedByItself) {
  db.sql(
      "CREATE TABLE visit (town text) PARTITION BY LIST (lower(town)); CREATE TABLE visit_1 "
      "PARTITION OF "
      "visit DEFAULT");
  EXPECT_THAT(drain(masks({"town=hash"})), exits(1, "is partitioned by it"));
  db.sql("ALTER PUBLICATION everything SET (publish_via_partition_root)");
  EXPECT_THAT(drain(masks({"visit_1.town=hash"})), exits(1, "is masked, but is published under"));

  target("CREATE TABLE visit (town text) PARTITION BY LIST (lower(town))");
  db.sql(
      "CREATE TABLE visit_2 PARTITION OF visit FOR VALUES IN ('hush'); INSERT INTO visit VALUES "
      "('hush')");
  EXPECT_THAT(drain(masks({"town=hash"})), exits(0));
  EXPECT_THAT(dump(), Not(HasSubstr("hush")));
}

}  // namespace
}  // namespace walcat::test
