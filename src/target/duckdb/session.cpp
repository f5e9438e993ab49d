#include "walcat/target/duckdb/session.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include <fmt/format.h>

#include "walcat/base/log.hpp"
#include "walcat/base/owned.hpp"
#include "walcat/target/sql.hpp"

namespace walcat::target::duckdb {

namespace {

using namespace std::chrono_literals;

constexpr Duration between_tries = 200ms;
/// A shorter wait is not worth a line in the log.
constexpr Duration silent_wait = 2s;
/// Each thread needs memory of its own.
constexpr int most_threads = 4;

// The user's locale would choose the calendar.
constexpr const char* settings_sql =
    "SET memory_limit = '{}B'; SET threads = least(current_setting('threads'), {}); "
    "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'";

bool has_any(std::string_view message, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(message, part); });
}

bool is_remote(std::string_view path) { return contains(path, "://"); }

// A relative path would depend on each reader's working folder.
std::string in_full(const std::string& path) {
  if (path.empty() || is_remote(path)) return path;
  return (std::filesystem::absolute(path) / "").lexically_normal();
}

// DuckLake takes a folder "a=b" for a column of its files, and a backslash for a slash.
void require_plain_path(const std::string& path) {
  if (path.find_first_of("=\\") == std::string::npos) return;
  throw Error{ErrorKind::refused,
              fmt::format("DuckLake cannot keep its files in \"{}\"", printable(path)),
              "Choose a --data-path without an equals sign or a backslash."};
}

}  // namespace

std::string sql_name(const Name& name) {
  return fmt::format("{}.{}", target_alias, identifier(name));
}

// NOLINTBEGIN(misc-no-recursion): a new program is set up through the same functions
Program& Session::program() {
  if (program_) return *program_;
  Program& started = program_.emplace(site_->address().environment, stage_.fd(), waiter_);
  const std::string version = row("SELECT json_array(version())").at(0);
  if (::strverscmp(version.c_str(), "v1.5") < 0) {
    throw Error{ErrorKind::refused, fmt::format("the program duckdb is {}", printable(version)),
                "Install DuckDB 1.5 or later from https://duckdb.org/install."};
  }
  run(fmt::format(settings_sql, settings_.duckdb_memory, most_threads));
  for (const std::string& extension : site_->address().extensions) load(extension);
  if (settings_.kind == Kind::lake_in_sqlite)
    run("SET GLOBAL sqlite_disable_multithreaded_scans = true");
  if (is_remote(settings_.data_path)) load("httpfs");
  return started;
}

void Session::load(const std::string& extension) {
  const std::string failure = program().run("LOAD " + extension);
  if (failure.empty()) return;
  throw Error{ErrorKind::refused,
              fmt::format("DuckDB could not load its extension {}: {}", extension, failure),
              fmt::format("As the user that walcat runs as: duckdb -c 'INSTALL {}'", extension)};
}

void Session::run(const std::string& statements, const Program::Reader& take) {
  const std::string failure = program().run(statements, take);
  if (failure.empty()) return;
  const std::string_view kind = std::string_view{failure}.substr(0, failure.find("Error:"));
  const bool is_of_row = has_any(kind, {"Conversion", "Constraint"});
  if (may_wait_ && !is_of_row &&
      has_any(failure, {"Could not set lock", "database is locked", "Transaction conflict"}))
    throw Contention{failure};
  if (is_of_row || has_any(kind, {"Binder", "Catalog", "Dependency", "Invalid Input", "Parser"}))
    throw Refusal{is_of_row ? Refusal::Kind::row : Refusal::Kind::other, failure, place_};
  if (contains(failure, "Out of Memory")) {
    throw Error{ErrorKind::refused, "DuckDB says: " + failure.substr(0, failure.find(" Possible")),
                "Raise --duckdb-memory, or set TMPDIR to a folder with more room."};
  }
  throw Error{ErrorKind::disconnected, "DuckDB says: " + failure};
}

nlohmann::json Session::row(const std::string& query) {
  nlohmann::json first;
  run(query, [&](const nlohmann::json& next) {
    if (first.is_null()) first = next;
  });
  return first;
}
// NOLINTEND(misc-no-recursion)

bool Session::is_true(const std::string& condition) {
  return row(fmt::format("SELECT json_array({})", condition)).at(0) == true;
}

std::string Session::make_scratch(const std::string& query) {
  std::string name = fmt::format("memory.main.t{}", ++scratch_tables_);
  run(fmt::format("CREATE TABLE {} AS {}", name, query));
  return name;
}

void Session::outlast_contention(const std::function<void()>& work) {
  const OnExit end{[this, before = std::exchange(may_wait_, true)] { may_wait_ = before; }};
  for (Instant speak_at = Clock::now() + silent_wait;;) {
    try {
      work();
      return;
    } catch (const Contention& contention) {
      if (Clock::now() >= speak_at) {
        log::warn("waiting for another user of the target: {}", contention.what());
        speak_at = never;
      }
    }
    waiter_.await({.deadline = Clock::now() + between_tries});
  }
}

std::string Session::chosen_data_path() {
  return in_full(settings_.data_path.empty() && !site_->exists() ? site_->address().data_path
                                                                 : settings_.data_path);
}

std::string Session::attachment(Access access) {
  const Site::Address& address = site_->address();
  std::string options = address.options;
  if (!settings_.is_lake() && access == Access::reading) options += ", READ_ONLY";
  if (settings_.is_lake()) {
    // Rows that are inlined in the catalog would pass through the types of a third database.
    options += fmt::format(", METADATA_CATALOG '{}', DATA_INLINING_ROW_LIMIT 0", catalog_alias);
    if (const std::string path = chosen_data_path(); !path.empty())
      options += ", DATA_PATH " + constant(path);
  }
  return fmt::format("ATTACH {} AS {} ({})", constant(address.path), target_alias, options);
}

bool Session::attach(Access access) {
  if (access_ >= access) return true;
  if (!site_->exists()) {
    if (access == Access::reading) return false;
    site_->make_room();
  }
  release();
  program();
  try {
    outlast_contention([&] { run(attachment(access)); });
  } catch (const Error& error) {
    // Waiting does not mend a file.
    if (error.kind() != ErrorKind::disconnected || settings_.kind == Kind::lake_in_postgresql ||
        contains(error.what(), "has ended"))
      throw;
    throw Error{ErrorKind::refused, error.what()};
  }
  access_ = settings_.is_lake() ? Access::writing : access;
  if (settings_.is_lake()) prepare_lake();
  return true;
}

void Session::prepare_lake() {
  data_path_ =
      row(fmt::format("SELECT json_array(data_path) FROM ducklake_settings('{}')", target_alias))
          .at(0);
  if (is_remote(data_path_)) load("httpfs");
  require_plain_path(data_path_);
  // A copy of a lake would write among the files of the original.
  const std::string beside_catalog = in_full(site_->address().data_path);
  std::error_code ignored;
  if (!settings_.data_path.empty() || beside_catalog.empty() || !data_path_.ends_with(".files/") ||
      data_path_ == beside_catalog ||
      std::filesystem::equivalent(data_path_, beside_catalog, ignored))
    return;
  throw Error{
      ErrorKind::refused,
      fmt::format("the lake has been moved or copied: its catalog names the files in \"{}\"",
                  printable(data_path_)),
      "Set data_path in the catalog's table ducklake_metadata to the files' new folder. If they "
      "are to stay where they are, give that folder as --data-path."};
}

void Session::release() {
  if (settings_.is_lake() || std::exchange(access_, Access::none) == Access::none) return;
  run(fmt::format("DETACH {}", target_alias));
}

void Session::close() {
  release();
  program_.reset();
  access_ = Access::none;
  stage_.begin({});
}

void Session::require_usable() {
  program();
  site_->require_writable();
  if (!settings_.is_lake()) return;
  const std::string data_path = chosen_data_path();
  require_plain_path(data_path);
  if (data_path.empty() && !site_->exists()) {
    throw Error{ErrorKind::refused, "a new lake with its catalog in PostgreSQL needs --data-path",
                "Name the folder or the s3:// URL for its files."};
  }
}

// By default, DuckDB reads a table of SQLite outside the reader's transaction, but only up to the
// highest rowid that this transaction sees. A reader would then miss the entry of a file that a
// commit has just replaced, and get wrong rows. A negative rowid makes DuckDB read the whole table.
void Session::prepare_for_readers() {
  if (settings_.kind != Kind::lake_in_sqlite) return;
  transact([&] {
    for (const char* table :
         {"data_file", "delete_file", "file_column_stats", "file_partition_value"}) {
      run(fmt::format(
          "FROM sqlite_query('{}', 'INSERT OR IGNORE INTO ducklake_{} (rowid, table_id, "
          "data_file_id) VALUES (-1, -1, -1) RETURNING 1')",
          catalog_alias, table));
    }
  });
}

void Session::transact(const std::function<void()>& work) {
  attach(Access::writing);
  outlast_contention([&] {
    try {
      run("BEGIN");
      work();
      sync_files();
      run("COMMIT");
    } catch (const Contention&) {
      static_cast<void>(program().run("ROLLBACK"));  // A commit that fails has done that.
      throw;
    }
  });
}

// DuckLake does not sync its files, and does not tell which ones it has written.
void Session::sync_files() const {
  if (data_path_.empty() || is_remote(data_path_)) return;
  const Descriptor folder{::open(data_path_.c_str(), O_RDONLY | O_CLOEXEC)};
  if (folder ? ::syncfs(folder.get()) == 0 : errno == ENOENT) return;
  throw os_error(ErrorKind::disconnected, errno,
                 fmt::format("could not sync \"{}\"", printable(data_path_)));
}

}  // namespace walcat::target::duckdb
