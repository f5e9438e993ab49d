// The files in docs/examples, each with its own tool.
#include <regex>

#include "support/decoding.hpp"
#include "support/metrics.hpp"

namespace walcat::test {
namespace {

class Examples : public ServerTest {
 protected:
  /// With each first text replaced by the second.
  static std::string example(const std::string& name, const Environment& changes = {}) {
    std::string text = read_file(source_dir() + "/docs/examples/" + name);
    for (const auto& [from, to] : changes) {
      EXPECT_TRUE(std::regex_search(text, std::regex{from})) << from;
      text = std::regex_replace(text, std::regex{from}, to);
    }
    return text;
  }

  /// Writes app.conf as `s.conf`, changed to fit the test's server and folder.
  std::string write_options(const std::string& host_line) const {
    write_file(folder / "s.conf", example("app.conf", {{"host = localhost", host_line},
                                                       {"dbname = app", "dbname = postgres"},
                                                       {"slot = app", "slot = s"},
                                                       {"publication = app", "publication = p"},
                                                       {"app.jsonl", folder / "s.jsonl"},
                                                       {"9187", fresh_address() + ":9187"}}));
    return folder / "s.conf";
  }
};

TEST_F(Examples, TheUnitIsValidAndHardenedAndItsCommandStreams) {
  const std::string unit =
      example("walcat@.service", {{"ExecStart=walcat", "ExecStart=" + walcat_program()}});
  write_file(folder / "walcat@s.service", unit);
  EXPECT_EQ(run({"systemd-analyze", "verify", "--man=no", "--recursive-errors=no",
                 folder / "walcat@s.service"}),
            silent_success);
  EXPECT_THAT(run({"systemd-analyze", "security", "--offline=true", "--threshold=20",
                   folder / "walcat@s.service"}),
              exits(0));

  // Each of these would break common commands of --exec.
  for (const char* setting : {"MemoryDenyWriteExecute", "ProcSubset", "~@privileged"})
    EXPECT_THAT(unit, Not(HasSubstr(setting)));
  EXPECT_THAT(unit, HasSubstr("AF_NETLINK"));

  const std::string text =
      example("walcat@.service", {{"%i", "s"}, {"/etc/walcat", folder.path()}});
  write_options("drain");
  const auto begin = text.find("ExecStart=walcat") + 16;
  for (int start = 0; start < 2; ++start) {
    insert(1);
    must_run({"sh", "-c", walcat_program() + text.substr(begin, text.find("\nExecReload") - begin)},
             launch());
  }
  EXPECT_EQ(jq(".op", read_file(folder / "s.jsonl")), "backfill_begin read backfill_end insert");
}

TEST_F(Examples, TheOptionsFileServesEachAction) {
  const Words feed{walcat_program(), "--config=" + write_options("")};
  insert(1);
  const auto client = start(feed);
  const auto copies = [&] { return count(read_file(folder / "s.jsonl"), "backfill_end"); };
  await([&] { return copies() == 1; });
  EXPECT_THAT(run(feed + Words{"--check"}).out, StartsWith(R"(OK: replication slot "s")"));
  EXPECT_THAT(run(feed + Words{"--list-slots"}).out, HasSubstr("pgoutput"));
  EXPECT_EQ(run(feed + Words{"--reload=t"}), silent_success);
  await([&] { return copies() == 2; });
  EXPECT_THAT(client->stop(), exits(0));

  const std::string written = read_file(folder / "s.jsonl");
  insert(1);
  EXPECT_THAT(run(feed + Words{"--peek"}).out, HasSubstr(R"("op":"insert")"));
  EXPECT_EQ(run(feed + Words{"--drop-slot"}), silent_success);
  EXPECT_EQ(db.sql("SELECT count(*) FROM pg_replication_slots"), "0");
  EXPECT_EQ(read_file(folder / "s.jsonl"), written);
}

TEST_F(Examples, LogrotateLosesNoChange) {
  create_slots();
  file = folder / "s.jsonl";
  const auto client = start(stream({"--exactly-once"}));
  write_file(folder / "conf",
             example("logrotate.conf",
                     {{"/var/lib/walcat", folder.path()},
                      {"su walcat walcat", ""},
                      {"systemctl kill.*", fmt::format("kill -HUP {}", client->pid())}}));
  for (int round = 0; round < 3; ++round) {
    insert(100);
    await([&] { return contains(output(), "COMMIT"); });
    ASSERT_EQ(run({"env", "PATH=/usr/sbin:/usr/bin:/bin", "logrotate", "-f", "-s", folder / "state",
                   folder / "conf"}),
              silent_success);
    await([&] { return std::filesystem::exists(file); });
  }
  EXPECT_EQ(client->stop(), silent_success);
  EXPECT_EQ(difference(must_run({"zcat", "-f", file + ".3.gz", file + ".2.gz", file + ".1", file}),
                       expected()),
            "");
}

TEST_F(Examples, TheAlertsFireOnMetricsThatExistAndPassPromtool) {
  EXPECT_THAT(run({"promtool", "check", "rules", source_dir() + "/docs/examples/alerts.yml"}),
              exits(0));
  EXPECT_THAT(run({"promtool", "test", "rules", source_dir() + "/tests/install/alerts_test.yml"}),
              exits(0));

  create_slots("pgoutput");
  insert(1000);
  db.sql("ANALYZE t");
  const Scraper scraper;
  const auto client = start(stream({scraper.option(), "--format=json", "--publication=p",
                                    "--exactly-once", "--backfill", "--backfill-rate=1"}));
  await([&] { return scraper["lag_bytes"] >= 0 && scraper["backfill_rows"] >= 0; });
  const std::string page = scraper.page();
  EXPECT_EQ(test::run({"promtool", "check", "metrics"}, {.input = page}), silent_success);
  const auto names_in = [](const std::string& text) {
    const std::regex name{"walcat_[a-z_]+"};
    return Words{std::sregex_token_iterator{text.begin(), text.end(), name},
                 std::sregex_token_iterator{}};
  };
  const std::string manual = read_file(source_dir() + "/docs/reference/monitoring.md");
  for (const std::string& name : names_in(example("alerts.yml")))
    EXPECT_THAT(page, HasSubstr(name + "{"));
  for (const std::string& name : names_in(page)) EXPECT_TRUE(contains(manual, name)) << name;
}

}  // namespace
}  // namespace walcat::test
