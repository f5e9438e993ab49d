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

  /// One for each reason that the manual gives for DDL, and one that has none.
  static std::vector<Case> cases() {
    return {
        {{"ALTER TABLE a ADD n int DEFAULT 1", "ALTER TABLE r ADD n int DEFAULT 1"},
         "a:column_added r:column_added"},
        {{"ALTER TABLE a ALTER v TYPE varchar(9) USING upper(v)",
          "ALTER TABLE r ALTER v TYPE int USING 1"},
         "a:column_changed r:column_changed"},
        {{"ALTER TYPE mood RENAME VALUE 'calm' TO 'quiet'"}, "a:column_changed"},
        {{"ALTER TABLE a DROP v", "ALTER TABLE r RENAME v TO w"},
         "a:column_dropped r:column_renamed"},
        {{"ALTER TABLE a DROP CONSTRAINT a_pkey, ADD PRIMARY KEY (id, v)"}, "a:key_changed"},
        {{"CREATE TABLE r3 (LIKE r INCLUDING ALL)", "INSERT INTO r3 VALUES (200, 'v')",
          "ALTER TABLE r ATTACH PARTITION r3 DEFAULT"},
         "r:partition_attached"},
        {{"ALTER TABLE r DETACH PARTITION r1"}, "r:partition_removed"},
        {{"TRUNCATE r1"}, "r:partition_truncated"},
        {{"ALTER PUBLICATION p DROP TABLE a; ALTER PUBLICATION p ADD TABLE a WHERE (id > 70)"},
         "a:publication_changed"},
        {{"DROP TABLE a", "ALTER PUBLICATION p DROP TABLE r"}, "a:dropped r:unpublished"},
        {{"ALTER TABLE a RENAME TO b"}, "a:renamed"},
        {{"VACUUM FULL a, r", "CLUSTER a USING a_pkey", "REINDEX TABLE a", "ANALYZE a"}, ""},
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
