#include "walcat/target/duckdb/site.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include <fmt/format.h>

#include "walcat/base/file_system.hpp"
#include "walcat/base/stored_json.hpp"
#include "walcat/target/postgresql/admission.hpp"
#include "walcat/target/postgresql/session.hpp"
#include "walcat/target/stored.hpp"

namespace walcat::target::duckdb {

namespace {

namespace fs = std::filesystem;

class LocalSite final : public Site {
 public:
  LocalSite(const Settings& settings, const std::string& slot)
      : path_(fs::absolute(settings.address)),
        bookmark_(fmt::format("{}.{}.walcat", path_.native(), slot)),
        address_{path_, "TYPE duckdb"} {
    if (!settings.is_lake()) return;
    // Only in this journal mode can SQLite's readers and its writer work side by side.
    address_ = {.path = "ducklake:sqlite:" + path_.native(),
                .options = "META_JOURNAL_MODE 'WAL', META_BUSY_TIMEOUT 5000",
                .extensions = {"ducklake", "sqlite"},
                .data_path = path_.native() + ".files"};
  }

  const Address& address() const override { return address_; }
  bool exists() override { return files_->identify(path_).has_value(); }

  void require_writable() override {
    fs::path folder = path_.parent_path();
    while (!files_->identify(folder)) folder = folder.parent_path();
    for (const fs::path& path : {exists() ? path_ : folder, folder / ""}) {
      if (::access(path.c_str(), W_OK) != 0)
        throw os_error(ErrorKind::refused, errno,
                       fmt::format("could not write \"{}\"", printable(path.native())));
    }
  }

  void make_room() override {
    std::error_code ignored;  // DuckDB will report that the folder is missing.
    fs::create_directories(path_.parent_path(), ignored);
  }

  std::string read_bookmark() override {
    const auto file = files_->open(bookmark_, OpenMode::read);
    return file ? file->read(0, std::min<std::size_t>(file->status().size, largest_stored_json))
                : "";
  }

  void write_bookmark(const std::string& text) override { replace_file(*files_, bookmark_, text); }

 private:
  std::unique_ptr<FileSystem> files_ = system_files(DEFFILEMODE);
  fs::path path_;
  std::string bookmark_;
  Address address_;
};

// The role's settings must not end a long commit, or let one return before it is durable. A pooler
// would refuse these options, so DuckDB gets only those that it needs.
constexpr const char* options_query = R"(
SELECT string_agg(format('-c %s=%s', name, value), ' ') AS options
FROM (SELECT name, CASE name WHEN 'synchronous_commit' THEN 'local' ELSE '0' END FROM pg_settings
      WHERE name = 'synchronous_commit' AND reset_val = 'off' OR reset_val <> '0' AND name IN (
        'statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_session_timeout',
        'idle_in_transaction_session_timeout')) needed (name, value))";

class PostgresqlSite final : public Site {
 public:
  PostgresqlSite(pg::Parameters parameters, Address address, std::string slot,
                 SourceConnection& source, Waiter& waiter)
      : parameters_(std::move(parameters)),
        address_(std::move(address)),
        slot_(std::move(slot)),
        source_(source),
        waiter_(waiter) {
    postgresql::Session session = connect();
    postgresql::require_usable_target(session, source);
    if (const std::string options = session.query(options_query).text("options"); !options.empty())
      address_.environment["PGOPTIONS"] = options;
  }

  const Address& address() const override { return address_; }

  bool exists() override {
    has_lake_ = has_lake_ || is_true("to_regclass('public.ducklake_metadata') IS NOT NULL");
    return has_lake_;
  }

  void require_writable() override {
    if (is_true("has_schema_privilege('public', 'CREATE')")) return;
    throw Error{ErrorKind::refused, "the catalog's role may not create tables in schema \"public\"",
                "Make the role the owner of the catalog's database."};
  }

  std::string read_bookmark() override {
    if (!is_true("to_regclass('public.walcat_bookmarks') IS NOT NULL")) return {};
    return connect()
        .query("SELECT bookmark FROM public.walcat_bookmarks WHERE slot = $1", {slot_})
        .text("bookmark");
  }

  void write_bookmark(const std::string& text) override {
    postgresql::Session session = connect();
    session.begin();
    session.send("SET LOCAL client_min_messages = error");
    session.send(
        "CREATE TABLE IF NOT EXISTS public.walcat_bookmarks (slot text PRIMARY KEY, bookmark "
        "text)");
    session.send(
        "INSERT INTO public.walcat_bookmarks VALUES ($1, $2) "
        "ON CONFLICT (slot) DO UPDATE SET bookmark = $2",
        {slot_, text});
    session.query("COMMIT");
  }

 private:
  // A connection that stayed would be idle nearly always.
  postgresql::Session connect() { return {parameters_, source_.connection(), waiter_}; }

  bool is_true(std::string_view condition) {
    return connect().query(fmt::format("SELECT {} AS holds", condition))->is_true("holds");
  }

  pg::Parameters parameters_;
  Address address_;
  std::string slot_;
  SourceConnection& source_;
  Waiter& waiter_;
  bool has_lake_ = false;
};

// DuckDB's messages quote the connection string, so that must have no secret.
Site::Address address_in_postgresql(const Settings& settings) {
  auto values = pg::parse_conninfo(settings.address);
  if (values.contains("sslpassword")) {
    throw Error{ErrorKind::refused, "DuckDB would show the sslpassword in its messages",
                "Put it in a connection service file."};
  }
  Site::Address address{.path = "ducklake:postgres:",
                        .options = "METADATA_SCHEMA 'public'",
                        .extensions = {"ducklake", "postgres"}};
  if (auto password = values.extract("password"))
    address.environment["PGPASSWORD"] = password.mapped();
  for (const auto& [keyword, value] : values) {
    address.path += keyword + "='";
    for (const char c : value) address.path.append(c == '\'' || c == '\\' ? "\\" : "") += c;
    address.path += "' ";
  }
  return address;
}

}  // namespace

SiteOpener site_opener(const Settings& settings, const std::string& slot) {
  if (settings.kind != Kind::lake_in_postgresql) {
    return [settings, slot](SourceConnection& /*source*/, Waiter& /*waiter*/) {
      return std::make_unique<LocalSite>(settings, slot);
    };
  }
  return
      [parameters = postgresql::parameters_of(settings), address = address_in_postgresql(settings),
       slot](SourceConnection& source, Waiter& waiter) {
        return without_retry([&] {
          return std::make_unique<PostgresqlSite>(parameters, address, slot, source, waiter);
        });
      };
}

std::string name_of_site(const Settings& settings) {
  if (settings.kind != Kind::lake_in_postgresql)
    return printable((settings.is_lake() ? "ducklake:sqlite:" : "duckdb:") + settings.address);
  auto values = pg::parse_conninfo(settings.address);
  return printable(fmt::format("ducklake:postgresql://{}/{}", values["host"], values["dbname"]));
}

}  // namespace walcat::target::duckdb
