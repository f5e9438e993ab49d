#include "support/data_dirs.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/core.h>

namespace walcat::test {
namespace {

namespace fs = std::filesystem;

/// Holds the folder "pristine", and used ones in "spare". Another build of the server gets another.
fs::path store_of(const std::string& bin) {
  const auto built = fs::last_write_time(bin + "/postgres").time_since_epoch().count();
  return fs::temp_directory_path() /
         fmt::format("walcat-data-{}-{:x}", ::geteuid(),
                     std::hash<std::string>{}(fmt::format("{} {}", bin, built)));
}

void create_store(const std::string& bin, const fs::path& store) {
  // Tests that start together would each run initdb. Any file that they all know serves as a lock.
  const Descriptor lock{::open((bin + "/initdb").c_str(), O_RDONLY | O_CLOEXEC)};
  ::flock(lock.get(), LOCK_EX);
  if (fs::exists(store)) return;
  const TempDir draft;
  give_to_server_user(draft.path());
  initdb(bin, draft / "first");
  // Autovacuum would otherwise visit template1 every second, which costs more than all else that
  // an idle server does.
  fs::remove(draft / "first/pg_stat/pgstat.stat");
  // Most of the WAL file is zeros, which later copies then skip.
  must_run({"cp", "-a", "--sparse=always", draft / "first", draft / "pristine"});
  fs::remove_all(draft / "first");
  fs::create_directory(draft / "spare");
  fs::rename(draft.path(), store);
}

/// A copy keeps the time of its original until something writes to it.
bool is_untouched(const std::string& copy, const std::string& original) {
  struct stat ours{};
  struct stat theirs{};
  if (::lstat(copy.c_str(), &ours) != 0 || ::lstat(original.c_str(), &theirs) != 0) return false;
  return ours.st_mode == theirs.st_mode &&
         (S_ISDIR(ours.st_mode) ||
          (ours.st_size == theirs.st_size && ours.st_mtim.tv_sec == theirs.st_mtim.tv_sec &&
           ours.st_mtim.tv_nsec == theirs.st_mtim.tv_nsec));
}

void remove_changes(const std::string& data, const std::string& pristine) {
  Words changed;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{data}) {
    const std::string& path = entry.path().native();
    if (!is_untouched(path, pristine + path.substr(data.size()))) changed.push_back(path);
  }
  for (const std::string& path : changed) fs::remove_all(path);
}

}  // namespace

void initdb(const std::string& bin, const std::string& data, const Words& extra) {
  must_run(Words{bin + "/initdb", "-N", "-A", "trust", "-U", "postgres", "-E", "UTF8", "-D", data} +
               extra,
           {.as_server_user = true});
}

void take_data_dir(const std::string& bin, const std::string& data) {
  const fs::path store = store_of(bin);
  if (!fs::exists(store)) create_store(bin, store);
  for (const fs::directory_entry& spare : fs::directory_iterator{store / "spare"}) {
    std::error_code another_was_faster;
    fs::rename(spare, data, another_was_faster);
    if (!another_was_faster) break;
  }
  must_run({"cp", "-auT", store / "pristine", data});
}

void return_data_dir(const std::string& bin, const std::string& data) {
  if (!fs::exists(data) || fs::exists(data + "/postmaster.pid")) return;
  const fs::path store = store_of(bin);
  remove_changes(data, store / "pristine");
  // If that name is taken, the folder stays and is removed with the test's other files.
  std::error_code ignored;
  fs::rename(data, store / "spare" / fs::path{data}.parent_path().filename(), ignored);
}

}  // namespace walcat::test
