#pragma once

#include <map>
#include <thread>

#include <nlohmann/json.hpp>

#include "support/connect.hpp"
#include "support/fixture.hpp"

namespace walcat::test {

/// The real Debezium on the manual's table, while orders keep changing.
class DebeziumUnderLoad {
 public:
  DebeziumUnderLoad(Cluster& db, const Broker& broker, const std::string& rest_host)
      : broker_(broker),
        session_(db.conninfo() + " dbname=app"),
        connect_(connect_command(broker, folder_,
                                 {debezium_settings(db, "shop", "app") +
                                  Words{"topic.prefix=shop", "database.dbname=app",
                                        "database.user=walcat", "database.password=change-me"}},
                                 Broker::Options{}.java, rest_host)) {
    await([&] { return db.active("shop") && !db.slot("shop", "confirmed_flush_lsn").empty(); },
          2 * patience);
    load_ = std::jthread{[this](const std::stop_token& stop) { write(stop); }};
    await([&] { return has_records_of("3.4.1.Final"); });
  }

  /// Stops the load once walcat has had some of it, and reads the topic as a consumer does.
  void expect_nothing_missed() {
    await([&] { return has_records_of("3.4.1.walcat"); });
    load_ = {};
    std::set<int> seen;
    std::map<int, int> state;
    std::map<int, std::set<std::string>> places;
    await([&] { return contains(broker_.read(topic), fmt::format(R"("note":"{}")", written_)); });
    const std::string records = broker_.read(topic, "%p%k\t%s\n");
    for (const std::string_view line : split(trim(records), '\n')) {
      const auto row = nlohmann::json::parse(
          line.substr(line.rfind(R"("after":)") + 8,
                      line.rfind(R"(,"source":)") - line.rfind(R"("after":)") - 8));
      const int number = std::stoi(row["note"].get<std::string>());
      seen.insert(state[row["id"]] = number);
      places[row["id"]].emplace(line.substr(0, line.find('\t')));
    }
    EXPECT_EQ(std::ssize(seen), written_);
    for (const auto& [id, number] : state) {
      EXPECT_EQ(session_(fmt::format("SELECT note FROM orders WHERE id = {}", id)),
                std::to_string(number));
      EXPECT_EQ(places[id].size(), 1U)
          << "the key or the partition of order " << id << " has changed";
    }
  }

 private:
  static constexpr const char* topic = "shop.public.orders";

  void write(const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(5ms)) {
      ++written_;
      session_(
          fmt::format("INSERT INTO orders (id, note) VALUES ({0} % 10, {0}) ON CONFLICT (id) DO "
                      "UPDATE SET note = {0}",
                      written_));
    }
  }

  bool has_records_of(std::string_view version) const {
    return contains(broker_.read(topic, "%s", {"-o-1"}), version);
  }

  const Broker& broker_;
  Sql session_;
  TempDir folder_;
  Process connect_;
  int written_ = 0;
  std::jthread load_;
};

}  // namespace walcat::test
