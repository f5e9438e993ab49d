#include "support/warehouse.hpp"

#include <filesystem>
#include <stdexcept>

#include <fmt/format.h>

#include "support/await.hpp"
#include "walcat/base/text.hpp"

namespace walcat::test {

bool Warehouse::exists() const { return std::filesystem::exists(path()); }

void Warehouse::remove() const { std::filesystem::remove_all(folder_ / "store"); }

Words Warehouse::command(bool only_reads) const {
  std::string options = only_reads ? "READ_ONLY" : "READ_WRITE";
  if (is_lake()) options += ", META_BUSY_TIMEOUT 5000, DATA_INLINING_ROW_LIMIT 0";
  return {"duckdb",
          "-init",
          "/dev/null",
          "-bail",
          "-list",
          "-noheader",
          "-cmd",
          fmt::format("{} ATTACH '{}' AS w ({}); USE w; SET TimeZone = 'UTC'",
                      is_lake() ? "LOAD ducklake; LOAD sqlite;" : "",
                      is_lake() ? address() : path(), options)};
}

std::string Warehouse::run(const std::string& statements, bool only_reads) const {
  Outcome outcome;
  await([&] {
    outcome = test::run(command(only_reads), {.input = statements + ';'});
    return !contains(outcome.err, "Could not set lock") && !contains(outcome.err, "is locked");
  });
  if (outcome.status != 0) throw std::runtime_error{outcome.err};
  if (outcome.out.ends_with('\n')) outcome.out.pop_back();
  return outcome.out;
}

std::unique_ptr<Process> Warehouse::hold() const {
  std::unique_ptr<Process> reader;
  await([&] {
    reader = std::make_unique<Process>(
        command(true) + Words{"-c", "BEGIN; COPY (SELECT slot FROM walcat.feeds) TO '/dev/stdout'",
                              "-c", "SELECT sleep_ms(600000)"});
    await([&] { return !reader->out().empty() || !reader->running(); });
    return reader->running();
  });
  return reader;
}

std::ostream& operator<<(std::ostream& stream, Warehouse::Kind kind) {
  return stream << (kind == Warehouse::Kind::lake ? "lake" : "file");
}

}  // namespace walcat::test
