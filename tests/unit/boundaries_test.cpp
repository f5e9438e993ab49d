#include "walcat/plugin/boundaries.hpp"

#include <gtest/gtest.h>

#include "walcat/app/registry.hpp"

namespace walcat::plugin {
namespace {

using namespace std::string_view_literals;

/// A letter for each message: begin, change, metadata or end.
std::string roles(std::string_view plugin, const Options& options,
                  std::initializer_list<std::string_view> messages) {
  const Boundaries boundaries = app::find_plugin(plugin).boundaries(options);
  std::string letters;
  for (const std::string_view message : messages) {
    letters += "bcme"sv.at(static_cast<std::size_t>(boundaries.role_of(message)));
  }
  return letters;
}

TEST(Boundaries, OfTestDecoding) {
  EXPECT_EQ(roles("test_decoding", {},
                  {"BEGIN 5", "table public.t: INSERT: v[text]:'\nCOMMIT 5'",
                   "message: transactional: 1 prefix: p, sz: 6 content:COMMIT", "", "COMMIT",
                   "PREPARE TRANSACTION 'a', txid 6", "COMMIT PREPARED 'a', txid 6",
                   "ROLLBACK PREPARED 'a', txid 6", "message: transactional: 0 prefix: p"}),
            "bccceeeee");
}

TEST(Boundaries, OfWal2jsonFormat1) {
  EXPECT_EQ(roles("wal2json", {},
                  {R"({"xid":1,"change":[)", R"({"kind":"insert","columnvalues":["["]})",
                   "\t\t,{\n\t\t\t\"kind\": \"message\"\n\t\t}", "]}", "\t]\n}",
                   R"({"change":[{"kind":"insert"}]})"}),
            "bcceee");
}

TEST(Boundaries, AWholeTransactionOfWal2jsonEndsAtAFieldThatCanBeCutOut) {
  const Boundaries boundaries = app::find_plugin("wal2json").boundaries({});
  const auto cut = [&](std::string message) {
    const CommitEndField field = boundaries.commit_end_of(message);
    return field.end.text() + " " + message.erase(field.offset, field.size);
  };
  EXPECT_TRUE(boundaries.commit_end_option);
  EXPECT_EQ(cut(R"({"xid":1,"nextlsn":"0/80","change":[{"nextlsn":"0/FF",}]})"),
            R"(0/80 {"xid":1,"change":[{"nextlsn":"0/FF",}]})");
  EXPECT_EQ(cut("{\n\t\"nextlsn\": \"0/81\",\n\t\"change\": [\n\t]\n}"),
            "0/81 {\n\t\"change\": [\n\t]\n}");
}

TEST(Boundaries, OfWal2jsonFormat2) {
  EXPECT_EQ(roles("wal2json", {{"format-version", "2"}},
                  {R"({"action":"B"})", R"({"action":"I","table":"\"transactional\":false"})",
                   R"({"action":"M","transactional":true,"content":"\"transactional\":false"})",
                   R"({"action":"C"})", R"({"action":"M","lsn":"0/1","transactional":false})"}),
            "bccee");
}

TEST(Boundaries, OfPgoutput) {
  EXPECT_EQ(roles("pgoutput", {},
                  {"B", "b", "O", "I", "M\1", "M", "", "R", "Y", "C", "P", "K", "r", "M\0"sv}),
            "bbcccccmmeeeee");
}

TEST(Boundaries, AreUnknownWhereOptionsHideOrInterleaveThem) {
  const auto known = [](std::string_view plugin, const Options& options) {
    return app::find_plugin(plugin).boundaries(options).known();
  };
  EXPECT_FALSE(known("decoderbufs", {}));
  EXPECT_FALSE(known("pgoutput", {{"streaming", "parallel"}}));
  EXPECT_FALSE(known("pgoutput", {{"streaming"}}));
  EXPECT_TRUE(known("test_decoding", {{"stream-changes", "1"}, {"stream-changes", "OFF"}}));
  for (const char* no : {"false", "F", "no", "of", "0"}) {
    EXPECT_FALSE(known("wal2json", {{"format-version", "2"}, {"include-transaction", no}})) << no;
    EXPECT_TRUE(known("wal2json", {{"include-transaction", no}})) << "format 1 ignores it";
  }
}

}  // namespace
}  // namespace walcat::plugin
