// --watch and --format=pretty.
#include <regex>

#include "support/decoding.hpp"
#include "support/terminal.hpp"

namespace walcat::test {
namespace {

std::string without_times(const std::string& text) {
  return std::regex_replace(text, std::regex{R"(\d\d:\d\d:\d\d(\.\d{3})?|  +(?=│))"}, "T");
}

class Pretty : public DecodingTest, public ::testing::WithParamInterface<std::string> {
 protected:
  Pretty() {
    db.sql(
        "CREATE TABLE orders (state text, id int PRIMARY KEY, total numeric, paid bool);"
        "ALTER TABLE orders REPLICA IDENTITY FULL");
    db.create_slot("s", GetParam());
  }

  Words peeking() {
    db.sql("SELECT txid_current()");  // Flushes what is not transactional.
    return walcat({"--start", "--peek", "--format=pretty"}) + source();
  }
  Launch at_noon(const Environment& extra = {}) const {
    Launch how = launch();
    how.environment["TZ"] = zone_at_noon();
    for (const auto& [name, value] : extra) how.environment[name] = value;
    return how;
  }
  std::string lines(const Words& extra = {}) {
    const Outcome outcome = test::run(peeking() + extra, at_noon());
    EXPECT_EQ(outcome.err, "");
    return without_times(outcome.out);
  }
  std::string on_terminal(unsigned short columns, const Environment& extra) {
    const Terminal terminal{columns};
    Launch how = at_noon(extra);
    how.environment.emplace("TERM", "xterm");
    how.environment.emplace("NO_COLOR", "");
    how.output = terminal.fd();
    EXPECT_EQ(test::run(peeking(), how), silent_success);
    return std::regex_replace(terminal.shown(std::string::npos, 100ms), std::regex{"\r"}, "");
  }
};

INSTANTIATE_TEST_SUITE_P(, Pretty, ::testing::Values("test_decoding", "pgoutput"),
                         [](const auto& test) { return test.param; });

TEST_P(Pretty, ShowsEachChangeItsTransactionAndWhatAnUpdateChanged) {
  for (const char* transaction :
       {"INSERT INTO orders VALUES ('new', 17, 9.50)", "UPDATE orders SET state = 'paid'",
        R"(UPDATE orders SET paid = true, total = NULL; UPDATE orders SET id = id;
           DELETE FROM orders)",
        "INSERT INTO t VALUES (1, 'it''s'); UPDATE t SET v = 'b'; UPDATE t SET id = 2",
        "DELETE FROM t; TRUNCATE t; SELECT pg_logical_emit_message(true, 'p', '\\x00ff'::bytea)",
        "SELECT pg_logical_emit_message(false, 'p', 'note')"})
    db.sql(transaction);
  EXPECT_EQ(lines(), R"(T  insert  public.orders  id=17  state='new'  total=9.50  paid=NULL
T  update  public.orders  id=17  state: 'new' -> 'paid'
T  update  public.orders  id=17  total: 9.50 -> NULL  paid: NULL -> true
T│  update  public.orders  id=17  (no change)
T│  delete  public.orders  id=17  state='paid')" +
                         std::string{GetParam() == "pgoutput" ? "  total=NULL" : ""} +
                         R"(  paid=true
T  insert  public.t  id=1  v='it''s'
T│  update  public.t  id=1  v='b'
T│  update  public.t  id: 1 -> 2  v='b'
T  delete  public.t  id=2
T│  truncate  public.t
T│  message  prefix='p'  content='\x00ff'
           -  message  prefix='p'  content='note'
)");
  EXPECT_EQ(lines({"--table=orders", "--op=insert", "--exclude-column=total"}),
            "T  insert  public.orders  id=17  state='new'  paid=NULL\n");
}

TEST_P(Pretty, DoesNotTakeAnOldKeyForAWholeRowWhenTheIdentityHasChangedSince) {
  db.sql("INSERT INTO t VALUES (1, 'a')");
  db.sql("UPDATE t SET id = 2");
  db.sql("ALTER TABLE t REPLICA IDENTITY FULL");
  db.sql(
      "CREATE TABLE k (u int NOT NULL UNIQUE, v text); "
      "ALTER TABLE k REPLICA IDENTITY USING INDEX k_u_key; INSERT INTO k VALUES (1, 'a')");
  db.sql("UPDATE k SET u = 2");
  db.sql("ALTER TABLE k REPLICA IDENTITY FULL");
  EXPECT_EQ(lines({"--op=update"}),
            "T  update  public.t  id: 1 -> 2  v='a'\nT  update  public.k  u: 1 -> 2  v='a'\n");
}

TEST_P(Pretty, ShowsTheTimeOfTheCommitInTheLocalZoneAndAnotherDaysDate) {
  db.sql("ALTER ROLE postgres SET timezone = 'Asia/Kolkata'");
  db.sql(
      "SELECT pg_replication_origin_create('o'); SELECT pg_replication_origin_session_setup('o')");
  for (const char* time : {"03:04:05.6789", "03:04:06", "23:00:00.05"}) {
    db.sql(
        fmt::format("SELECT pg_replication_origin_xact_setup('0/1', '2020-01-02 {}+00'); "
                    "INSERT INTO t DEFAULT VALUES",
                    time));
  }
  EXPECT_EQ(test::run(peeking() + Words{"--column=id"}, at_noon({{"TZ", "EET-2"}})).out,
            "2020-01-02\n05:04:05.678  insert  public.t  id=1\n"
            "05:04:06.000  insert  public.t  id=2\n"
            "2020-01-03\n01:00:00.050  insert  public.t  id=3\n");
}

TEST_P(Pretty, NoControlCharacterOfANameOrAValueGetsThrough) {
  db.sql("CREATE TABLE \"a\033[2J\" (\"B\a\" text)");
  db.sql(
      "INSERT INTO \"a\033[2J\" VALUES (E'\\x1b]0;x\\007\\r\\n\\t\\\\ \\u009b\\u202e\\x7f é'), "
      "('\\n')");
  EXPECT_EQ(lines(),
            R"(T  insert  public."a\x1b[2J"  "B\x07"=E'\x1b]0;x\x07\r\n\t\\ \u009b\u202e\x7f é'
T│  insert  public."a\x1b[2J"  "B\x07"='\n'
)");
}

TEST_P(Pretty, FitsTheTerminalAndShowsWhereLongValuesDiffer) {
  db.sql("INSERT INTO orders VALUES (repeat('日本', 5000) || 'ab', 1, 2, false)");
  db.sql("UPDATE orders SET state = replace(state, 'ab', 'ac')");
  const Environment plain{{"NO_COLOR", "1"}};
  EXPECT_EQ(without_times(on_terminal(100, plain)),
            "T  insert  public.orders  id=1  state='日本日本日本日本日本日本日…'  total=2  "
            "paid=false\n"
            "T  update  public.orders  id=1  state: '…ab' -> '…ac'\n");
  EXPECT_THAT(without_times(on_terminal(60, plain)),
              StartsWith("T  insert  orders  id=1  total=2  +2 more\n"));
  for (const int columns : {2, 10, 21, 33, 40, 73}) {
    const std::string shown = on_terminal(static_cast<unsigned short>(columns), plain);
    EXPECT_EQ(count(shown, "\n"), 2U);
    EXPECT_LT(std::stoi(must_run({"wc", "-L"}, {{{"LC_ALL", "C.UTF-8"}}, shown})), columns)
        << shown;
  }
  EXPECT_LT(lines().size(), 600U) << "a pipe gets shortened values too";
}

TEST_P(Pretty, WithLittleRoomKeepsTheKeyAndWhatChangedAndDropsNullsFirst) {
  db.sql("INSERT INTO orders VALUES (NULL, 5, NULL, true)");
  db.sql("UPDATE orders SET state = 'waiting_for_payment', total = 9.50");
  db.sql("UPDATE orders SET state = 'shipped', total = 12");
  const auto shown = [&](unsigned short columns) {
    return without_times(on_terminal(columns, {{"NO_COLOR", "1"}}));
  };
  EXPECT_THAT(shown(80), EndsWith("id=5  total: 9.50 -> 12  +1 more\n"));
  EXPECT_THAT(shown(110),
              EndsWith("id=5  state: 'waiting_for_payment' -> 'shipped'  total: 9.50 -> 12\n"));
  EXPECT_THAT(shown(56), AllOf(HasSubstr("T  insert  orders  id=5  paid=true  +2 more\n"),
                               EndsWith("T  update  orders  id=5  total: 9.50 -> 12 …\n")));
  EXPECT_THAT(lines({"--column=id,paid"}), EndsWith("id=5  (no change in these columns)\n"));
}

TEST_P(Pretty, AtEightyColumnsAChangedTimestampHidesNoOtherChange) {
  db.sql(
      "CREATE TABLE film (film_id int PRIMARY KEY, title text, length int, last_update "
      "timestamptz);"
      "ALTER TABLE film REPLICA IDENTITY FULL;"
      "INSERT INTO film VALUES (1, 'ACADEMY DINOSAUR', 86, '2020-01-01')");
  db.sql("UPDATE film SET length = 90, last_update = now()");
  EXPECT_THAT(on_terminal(80, {{"NO_COLOR", "1"}}),
              AllOf(HasSubstr("film_id=1  title='ACADEMY DINOSAUR'  +2 more\n"),
                    EndsWith("film_id=1  length: 86 -> 90  +1 more\n")));
}

TEST_P(Pretty, ALongKeyAndALongNameMakeRoomForTheChange) {
  db.sql(
      "CREATE TABLE order_items (order_id uuid PRIMARY KEY, quantity int, note text);"
      "ALTER TABLE order_items REPLICA IDENTITY FULL;"
      "INSERT INTO order_items VALUES (md5('')::uuid, 1)");
  db.sql("UPDATE order_items SET quantity = 2");
  EXPECT_THAT(on_terminal(80, {{"NO_COLOR", "1"}}),
              AllOf(HasSubstr("quantity=1"), EndsWith("…'  quantity: 1 -> 2\n")));
}

TEST_P(Pretty, ShowsChangesOfColumnsFromTheFirstAndNamesNoHiddenOne) {
  db.sql(
      "CREATE TABLE c (id int PRIMARY KEY, a int, b varchar(5), old int, secret int, "
      "g int GENERATED ALWAYS AS (id) STORED)");
  const Words watch = Words{walcat_program(), "-dpostgres", "--watch"} + source();
  Process all{watch, at_noon()};
  Process some{watch + Words{"--exclude-column=secret,token", "--schema-changes"}, at_noon()};
  const auto write = [&](int id, const std::string& ddl) {
    db.sql("ALTER TABLE c " + ddl);
    db.sql(fmt::format("INSERT INTO c (id) VALUES ({})", id));
    for (Process* client : {&all, &some})
      await([&] { return contains(client->out(), fmt::format("id={}", id)); });
  };
  const auto alterations = [](Process& client) {
    const std::string text = client.stop(SIGINT).out;
    std::string found;
    for (const std::string_view line : split(text, '\n')) {
      if (contains(line, "  alter   ")) found.append(line.substr(line.find(".c  ") + 4)) += ';';
    }
    return found;
  };
  // The catalog is read before this message.
  for (Process* client : {&all, &some}) client->await_message("watching for changes");
  write(1, "ALTER a TYPE bigint, DROP secret");
  write(2, "ADD note text");
  write(3, "RENAME note TO remark");
  write(4, "DROP old, ADD token int");
  write(5, "SET (fillfactor = 50)");
  write(6, "RENAME remark TO secret");
  EXPECT_EQ(alterations(all),
            "-secret;a: integer -> bigint;+note text;note renamed to remark;-old;+token integer;"
            "remark renamed to secret;");
  EXPECT_EQ(alterations(some), "a: integer -> bigint;+note text;note renamed to remark;-old;");
}

TEST_P(Pretty, DoesNotCompareABacklogWithTodaysColumns) {
  db.sql("INSERT INTO t VALUES (1, 'a')");
  db.sql("ALTER TABLE t DROP v, ADD n numeric");
  db.sql("INSERT INTO t VALUES (2)");
  EXPECT_EQ(lines(), R"(T  insert  public.t  id=1  v='a'
T  alter   public.t  -v
T│  alter   public.t  +n numeric
T│  insert  public.t  id=2  n=NULL
)");
}

TEST_P(Pretty, HasColourOnATerminalUnlessItIsDeclined) {
  insert(1);
  const auto coloured = HasSubstr("\033[32minsert\033[0m");
  const auto plain = Not(HasSubstr("\033"));
  EXPECT_THAT(on_terminal(80, {}), coloured);
  EXPECT_THAT(on_terminal(80, {{"PG_COLOR", "never"}}), plain);
  EXPECT_THAT(on_terminal(80, {{"NO_COLOR", "1"}}), plain);
  EXPECT_THAT(on_terminal(80, {{"TERM", "dumb"}}), plain);
  EXPECT_THAT(test::run(peeking(), at_noon({{"PG_COLOR", "auto"}})).out, plain);
  EXPECT_THAT(test::run(peeking(), at_noon({{"PG_COLOR", "always"}})).out, coloured);
}

using Watching = ServerTest;

TEST_F(Watching, NeedsOnlyADatabaseAndLeavesNothingBehind) {
  db.sql("CREATE ROLE app LOGIN REPLICATION; CREATE TABLE keyless (v int)");
  Process client{{walcat_program(), "-d", "postgres", "-U", "app", "--watch"}, launch()};
  client.await_message("watching for changes");
  db.sql("CREATE TABLE new (id int PRIMARY KEY); INSERT INTO new VALUES (1)");
  db.sql("INSERT INTO keyless VALUES (1); DELETE FROM keyless");
  await([&] { return contains(client.out(), "delete"); });
  const Outcome outcome = client.stop(SIGINT);
  EXPECT_THAT(without_times(outcome.out),
              AllOf(HasSubstr("T  insert  public.new  id=1\n"),
                    EndsWith("T│  delete  public.keyless  (no replica identity)\n")));
  EXPECT_EQ(outcome.err, "walcat: watching for changes; press Ctrl-C to stop\n");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(slots(), "");
}

TEST_F(Watching, EndsWithItsTerminalOrItsConnection) {
  const Words watch{walcat_program(), "-dpostgres", "--watch"};
  const Terminal terminal;
  Process on_terminal{watch, launch(terminal.fd())};
  on_terminal.await_message("watching for changes");
  EXPECT_THAT(on_terminal.stop(SIGHUP), exits(0));
  EXPECT_EQ(slots(), "");

  Process client{watch, launch()};
  client.await_message("watching for changes");
  db.stop();
  EXPECT_THAT(client.wait(), exits(1, "run --watch again"));
}

TEST_F(Watching, TakesAnotherFormatAndASnapshot) {
  insert(1);
  const Words once{walcat_program(), "--watch", "--snapshot", "--drain"};
  EXPECT_THAT(run(once).out, EndsWith("  read    public.t  id=1  v='xxxxxxxxxx'\n"));
  EXPECT_EQ(jq(".op", run(once + Words{"--format=json", "--publication=p"}).out),
            "snapshot_begin read snapshot_end");
}

}  // namespace
}  // namespace walcat::test
