#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/target/database.hpp"
#include "walcat/target/duckdb/program.hpp"
#include "walcat/target/duckdb/site.hpp"
#include "walcat/target/duckdb/stage.hpp"
#include "walcat/target/settings.hpp"

namespace walcat::target::duckdb {

/// The names under which the target and a lake's catalog are attached.
inline constexpr std::string_view target_alias = "walcat_target";
inline constexpr std::string_view catalog_alias = "walcat_catalog";

/// The target's table in SQL.
std::string sql_name(const Name& name);
inline std::string constant(std::string_view text) { return enquote(text, '\''); }

/// DuckDB, with the target attached. The program starts when it is needed. A statement that is at
/// fault throws a Refusal, and any other failure an Error.
class Session {
 public:
  enum class Access : std::uint8_t { none, reading, writing };

  Session(Settings settings, std::unique_ptr<Site> site, Waiter& waiter)
      : settings_(std::move(settings)), site_(std::move(site)), waiter_(waiter) {}

  const Settings& settings() const { return settings_; }
  Site& site() { return *site_; }
  Stage& stage() { return stage_; }
  void move_to(Place place) { place_ = place; }
  Place place() const { return place_; }

  /// Waits for any lock. Writing creates the target, and reading returns false if there is none.
  bool attach(Access access);
  /// Gives up the lock on a file.
  void release();
  /// Ends the program, and so frees its memory and all scratch tables.
  void close();
  /// Throws `refused` if the program, an extension or a right is missing. It changes nothing.
  void require_usable();

  /// Call it before a feed first writes to the target.
  void prepare_for_readers();

  void run(const std::string& statements, const Program::Reader& take = {});
  /// The first row of a query whose one column is a JSON array; null if there is none.
  nlohmann::json row(const std::string& query);
  bool is_true(const std::string& condition);
  /// Makes a table of the query's rows that is gone after `close`, and returns its name.
  std::string make_scratch(const std::string& query);
  /// Runs the work in a transaction that writes to the target, and again if another writer gets in
  /// its way. Returns when the transaction is durable.
  void transact(const std::function<void()>& work);

 private:
  /// A failure that may pass when another process has finished.
  struct Contention : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  Program& program();
  void load(const std::string& extension);
  std::string attachment(Access access);
  /// Empty if the lake has one, and the user names none.
  std::string chosen_data_path();
  void prepare_lake();
  void sync_files() const;
  void outlast_contention(const std::function<void()>& work);

  Settings settings_;
  std::unique_ptr<Site> site_;
  Waiter& waiter_;
  Stage stage_;
  std::optional<Program> program_;
  Access access_ = Access::none;
  /// Where an attached lake has its files.
  std::string data_path_;
  bool may_wait_ = false;
  std::uint64_t scratch_tables_ = 0;
  Place place_;
};

}  // namespace walcat::target::duckdb
