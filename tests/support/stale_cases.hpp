#pragma once

#include "support/backfilling.hpp"

namespace walcat::test {

/// Each case has a schema of its own, with the plain table a, and the partitioned table r.
class StaleTest : public BackfillTest {
 protected:
  struct Case {
    /// Separate transactions. `p` stands for the publication.
    Words statements;
    /// The stale lines, as "table:reason".
    std::string expected;
  };

  static std::vector<Case> cases() {
    const std::string fill = "INSERT INTO r SELECT n, 'v' FROM generate_series(200, 205) n";
    const std::string create = "CREATE TABLE r3 PARTITION OF r FOR VALUES FROM (200) TO (300)";
    const std::string outside = "CREATE TABLE r3 (LIKE r INCLUDING ALL)";
    const std::string fill_outside = "INSERT INTO r3 VALUES (200, 'v')";
    const std::string attach = "ALTER TABLE r ATTACH PARTITION r3 FOR VALUES FROM (200) TO (300)";
    const std::string republish =
        "ALTER PUBLICATION p DROP TABLE a; ALTER PUBLICATION p ADD TABLE a ";
    return {
        {{"VACUUM FULL a, r", "CLUSTER a USING a_pkey", "REINDEX TABLE a", "ANALYZE a"}, ""},
        {{"ALTER TABLE a ADD n int", "ALTER TABLE r ADD n int", "UPDATE a SET n = 1 WHERE id = 50"},
         ""},
        {{"ALTER TABLE a ADD n int", "VACUUM FULL a"}, ""},
        {{"ALTER TABLE a ALTER v SET DEFAULT 'd', ALTER v SET NOT NULL; GRANT SELECT (v) ON a TO "
          "public; CREATE INDEX ON a (v)"},
         ""},
        {{"ALTER TABLE a ALTER v TYPE text", "ALTER TYPE mood ADD VALUE 'new'"}, ""},
        {{"TRUNCATE a, r", "INSERT INTO r VALUES (1)"}, ""},
        {{create, fill}, ""},
        {{create + ";" + fill}, ""},
        {{outside + ";" + attach}, ""},
        {{"ALTER TABLE a ADD n int DEFAULT 1", "ALTER TABLE r ADD n int DEFAULT 1"},
         "a:column_added r:column_added"},
        {{"ALTER TABLE a ADD n serial", "ALTER TABLE r ADD n int DEFAULT random() * 9 + 1"},
         "a:column_added r:column_added"},
        {{"ALTER TABLE a ADD n int DEFAULT 1", "ALTER TABLE a ALTER n DROP DEFAULT",
          "VACUUM FULL a"},
         "a:column_added"},
        {{"ALTER TABLE a ALTER v TYPE varchar(9) USING upper(v)",
          "ALTER TABLE r ALTER v TYPE int USING 1"},
         "a:column_changed r:column_changed"},
        {{"ALTER TYPE mood RENAME VALUE 'calm' TO 'quiet'"}, "a:column_changed"},
        {{"ALTER TABLE a DROP v", "ALTER TABLE r RENAME v TO w"},
         "a:column_dropped r:column_renamed"},
        {{"ALTER TABLE a ADD n int; UPDATE a SET n = 1; ALTER TABLE a DROP n"}, "a:column_dropped"},
        {{outside, fill_outside, attach}, "r:partition_attached"},
        {{outside + ";" + fill_outside + ";" + attach}, "r:partition_attached"},
        {{"ALTER TABLE r DETACH PARTITION r1; DELETE FROM r1; ALTER TABLE r ATTACH PARTITION r1 "
          "FOR VALUES FROM (0) TO (100)"},
         "r:partition_attached"},
        {{"ALTER TABLE r DETACH PARTITION r1"}, "r:partition_removed"},
        {{"DROP TABLE r2"}, "r:partition_removed"},
        {{create + ";" + fill + "; DROP TABLE r3"}, "r:partition_removed"},
        {{"TRUNCATE r1"}, "r:partition_truncated"},
        {{"TRUNCATE r; INSERT INTO r VALUES (2); TRUNCATE r1"}, "r:partition_truncated"},
        {{"TRUNCATE a, r; INSERT INTO r VALUES (2); INSERT INTO a VALUES (2)"}, ""},
        {{"UPDATE a SET v = 'w'", "VACUUM FULL a"}, ""},
        {{"ALTER TYPE mood ADD VALUE 'new'", "UPDATE a SET m = 'new'"}, ""},
        {{"ALTER TYPE mood ADD VALUE 'typo'", "UPDATE a SET m = 'typo'",
          "ALTER TYPE mood RENAME VALUE 'typo' TO 'good'"},
         "a:column_changed"},
        {{"ALTER TABLE a DROP CONSTRAINT a_pkey, ADD PRIMARY KEY (id, v)"}, "a:key_changed"},
        {{"ALTER TABLE a REPLICA IDENTITY FULL"}, ""},
        {{"TRUNCATE r1; INSERT INTO r VALUES (1)"}, "r:partition_truncated"},
        {{republish + "WHERE (id > 70)"}, "a:publication_changed"},
        {{republish + "(id, v)"}, "a:publication_changed"},
        {{"ALTER PUBLICATION p DROP TABLE a; DELETE FROM a WHERE id = 50; ALTER PUBLICATION p ADD "
          "TABLE a"},
         "a:publication_changed"},
        {{"DROP TABLE a", "ALTER PUBLICATION p DROP TABLE r"}, "a:dropped r:unpublished"},
        {{"ALTER TABLE a RENAME TO b"}, "a:renamed"},
        {{"ALTER TABLE a RENAME TO b; DELETE FROM b WHERE id = 50; ALTER TABLE b RENAME TO a"},
         "a:renamed b:renamed"},
    };
  }

  explicit StaleTest(const Cluster::Options& options = {}) : BackfillTest(options) {
    publication = "p";
    db.sql("ALTER PUBLICATION p SET (publish_via_partition_root)");
    for (std::size_t number = 0; number < cases().size(); ++number) {
      db.sql(fmt::format(
          R"(CREATE SCHEMA s{0}; SET search_path = s{0}; CREATE TYPE mood AS ENUM ('calm');
        CREATE TABLE a (id int PRIMARY KEY, v varchar(9), m mood DEFAULT 'calm');
        CREATE TABLE r (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
        CREATE TABLE r1 PARTITION OF r FOR VALUES FROM (0) TO (100); CREATE TABLE r2 PARTITION OF r FOR VALUES FROM (100) TO (200);
        INSERT INTO a VALUES (50, 'v'), (150, 'v'); INSERT INTO r VALUES (50, 'v'), (150, 'v');
        ALTER PUBLICATION p ADD TABLE a, r; RESET search_path)",
          number));
    }
  }

  void run_cases() {
    std::size_t number = 0;
    for (const Case& each : cases()) {
      db.sql(fmt::format("SET search_path = s{}", number++));
      for (const std::string& statement : each.statements) db.sql(statement);
    }
    db.sql("RESET search_path");
  }

  void expect_stale_lines() const {
    std::map<std::string, std::set<std::string>> found;
    const std::string lines =
        jq(R"(select(.op == "stale") | .schema + "," + .table + ":" + .reason)", output());
    for (const std::string_view line : split(lines, ' '))
      found[std::string{split(line, ',').front()}].emplace(split(line, ',').back());
    std::size_t number = 0;
    for (const Case& each : cases()) {
      EXPECT_EQ(fmt::to_string(fmt::join(found[fmt::format("s{}", number++)], " ")), each.expected)
          << ::testing::PrintToString(each.statements);
    }
  }
};

}  // namespace walcat::test
