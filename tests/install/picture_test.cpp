// The README's picture is drawn from what its first command prints on a terminal.
#include <regex>

#include "support/fixture.hpp"
#include "support/terminal.hpp"

namespace walcat::test {
namespace {

/// A terminal's text, with its colours, as SVG.
std::string terminal_picture(std::string text) {
  for (const auto& [pattern, by] :
       std::vector<std::pair<const char*, const char*>>{{"&", "&amp;"},
                                                        {"<", "&lt;"},
                                                        {"\r", ""},
                                                        {"\033\\[0m", "</tspan>"},
                                                        {"\033\\[(\\d+)m", "<tspan class='s$1'>"}})
    text = std::regex_replace(text, std::regex{pattern}, by);
  std::string body;
  int y = 8;
  for (const std::string_view line : split(trim(text), '\n'))
    body += fmt::format("<text x='16' y='{}' xml:space='preserve'>{}</text>\n", y += 20, line);
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='830' height='{}' font-size='13' "
      "font-family='Menlo, Consolas, DejaVu Sans Mono, monospace' fill='#e6edf3'>\n"
      "<style>.s1{{font-weight:bold}} .s2{{fill:#8b949e}} .s31{{fill:#ff7b72}} "
      ".s32{{fill:#56d364}} "
      ".s33{{fill:#e3b341}}</style>\n"
      "<rect width='100%' height='100%' rx='6' fill='#0d1117'/>\n{}</svg>\n",
      y + 18, body);
}

TEST(Readme, ItsPictureShowsWhatItsFirstCommandPrints) {
  const std::string command = "walcat -d app --watch";
  const std::string readme = read_file(source_dir() + "/README.md");
  ASSERT_THAT(readme.substr(readme.find("```")), StartsWith("```sh\n" + command + "\n```"));

  Cluster db{{.bin = server_of_version(19), .settings = "wal_level = replica"}};
  db.sql("CREATE DATABASE app");
  Sql app{db.conninfo() + " dbname=app"};
  app(R"(CREATE TABLE orders (id int PRIMARY KEY, state text, total numeric, note text);
         ALTER TABLE orders REPLICA IDENTITY FULL;
         CREATE TABLE payments (id int PRIMARY KEY, order_id int, amount numeric, method text);
         CREATE TABLE carts (id int PRIMARY KEY); INSERT INTO carts VALUES (4))");
  const Terminal terminal{100};
  Launch how{.environment = db.environment(), .output = terminal.fd()};
  how.environment.insert({{"NO_COLOR", ""}, {"TERM", "xterm"}, {"TZ", zone_at_noon()}});
  Process client{{walcat_program(), "-d", "app", "--watch"}, how};
  client.await_message("watching for changes");
  app("INSERT INTO orders VALUES (17, 'new', 9.50, 'Leave it with the neighbour at number 12')");
  app("UPDATE orders SET state = 'paid'; INSERT INTO payments VALUES (5, 17, 9.50, 'card'); "
      "DELETE FROM carts");
  app("UPDATE orders SET state = 'shipped', note = NULL");
  std::string shown;
  await([&] { return count(shown += terminal.shown(std::string::npos, 50ms), "\n") >= 5; });
  const std::string picture = terminal_picture("$ " + command + "\n" + client.stop().err + shown);

  const std::string drawn = binary_dir() + "/watch.svg";
  write_file(drawn, picture);
  const std::regex time{R"(\d\d:\d\d:\d\d\.\d+)"};
  EXPECT_EQ(std::regex_replace(read_file(source_dir() + "/docs/watch.svg"), time, "TIME"),
            std::regex_replace(picture, time, "TIME"))
      << "If the change is meant, copy " << drawn << " to docs.";
}

}  // namespace
}  // namespace walcat::test
