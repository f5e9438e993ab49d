#pragma once

#include "support/decoding.hpp"

namespace walcat::test {

/// An output that can be filtered.
struct Filtering {
  std::string name;
  std::string plugin;
  Words words;
  /// Prints the table of each change; null for test_decoding's text.
  const char* tables = nullptr;
};

inline constexpr const char* in_format_1 = ".change[] | .table // .kind";
inline constexpr const char* in_format_2 =
    R"(select(.action != "B" and .action != "C") | .table // "message")";

inline auto filterings() {
  return ::testing::Values(
      Filtering{"JsonFromPgoutput", "pgoutput", {"--format=json"}, ".table // .op"},
      Filtering{"JsonFromTestDecoding", "test_decoding", {"--format=json"}, ".table // .op"},
      Filtering{"Wal2jsonFromPgoutput",
                "pgoutput",
                {"--format=wal2json", "-oformat-version=2"},
                in_format_2},
      Filtering{"RawTestDecoding", "test_decoding", {}},
      Filtering{"RawWal2json1", "wal2json", {}, in_format_1},
      Filtering{"RawWal2json2", "wal2json", {"-oformat-version=2"}, in_format_2});
}

inline std::string name_of_filtering(const ::testing::TestParamInfo<Filtering>& test) {
  return test.param.name;
}

/// Each run reads a new copy of the slot "base".
class FilteringTest : public DecodingTest, public ::testing::WithParamInterface<Filtering> {
 protected:
  Outcome filtered(const Words& filter) {
    db.slot("s", "pg_drop_replication_slot(slot_name)");
    db.copy_slot("base", "s");
    return read(GetParam().words + filter);
  }

  static std::string tables_in(const std::string& output) {
    if (GetParam().tables != nullptr) return jq(GetParam().tables, output);
    const std::string script =
        R"-(/^message/{s/.*/message/;p}; /^table/{s/^table |: [A-Z]+:.*|(public|archive)\.//g;)-"
        R"-(s/^"(.*)"$/\1/; s/""/"/; p})-";
    const std::string names = must_run({"sed", "-nE", script}, {.input = output});
    return fmt::to_string(fmt::join(split(trim(names), '\n'), " "));
  }

  std::string tables(const Words& filter) {
    const Outcome outcome = filtered(filter);
    EXPECT_THAT(outcome, exits(0));
    return tables_in(outcome.out);
  }
};

}  // namespace walcat::test
