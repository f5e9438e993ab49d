#include "walcat/target/duckdb/program.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <random>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::target::duckdb {

namespace {

// The shell outlives the program, to remove the folder. An init file could change the output.
constexpr const char* script = R"sh(: walcat runs DuckDB
WALCAT_SPILL=$(mktemp -d "$TMPDIR/walcat.XXXXXX") || exit
export WALCAT_SPILL
trap 'rm -rf "$WALCAT_SPILL"' EXIT
trap exit HUP PIPE TERM
duckdb -init /dev/null -batch -list -noheader -cmd "SET temp_directory = getenv('WALCAT_SPILL')")sh";

constexpr int status_not_found = 127;
constexpr std::size_t read_size = std::size_t{64} << 10U;

// A message can quote a user's text, which must not pass for the end of a reply.
std::string random_mark() {
  std::random_device random;
  return fmt::format("{:x}{:x}", random(), random());
}

std::map<std::string, std::string> with_folder(std::map<std::string, std::string> environment) {
  environment["TMPDIR"] = scratch_folder();
  return environment;
}

}  // namespace

bool can_be_typed(std::string_view text) {
  return !contains(text, "\r\n") && !contains(text, "\x03");
}

Program::Program(std::map<std::string, std::string> environment, int data, Waiter& waiter)
    : waiter_(waiter),
      success_mark_(random_mark()),
      end_mark_(random_mark()),
      child_({.command = script,
              .environment = with_folder(std::move(environment)),
              .input = input_.read_end.get(),
              .output = output_.write_end.get(),
              .errors = output_.write_end.get(),
              .data = data}) {
  input_.read_end = {};
  output_.write_end = {};
}

std::string Program::run(const std::string& statements, const Reader& take) {
  if (!can_be_typed(statements))
    throw Error{ErrorKind::refused, "DuckDB cannot be given a name with these control characters"};
  // If the write fails, the program has ended, and its output tells why.
  static_cast<void>(write_all(input_.write_end, fmt::format("{}; SELECT '{}';\n.print {}\n",
                                                            statements, success_mark_, end_mark_)));
  bool has_succeeded = false;
  std::string failure;
  for (std::string_view line; (line = next_line(failure)) != end_mark_;) {
    const auto row =
        line.starts_with('[') ? nlohmann::json::parse(line, nullptr, false) : nlohmann::json{};
    if (row.is_array() && take) {
      take(row);
    } else if (line == success_mark_) {
      has_succeeded = true;
    } else {
      failure.append(line) += '\n';
    }
  }
  if (has_succeeded) return {};
  failure = printable(trim(std::string_view{failure}.substr(0, failure.find("\nLINE "))));
  return failure.empty() ? "it gives no reason" : failure;
}

std::string_view Program::next_line(const std::string& failure) {
  std::size_t end = received_.find('\n', taken_);
  while (end == std::string::npos) {
    received_.erase(0, std::exchange(taken_, 0));
    const std::size_t had = received_.size();
    waiter_.await({.fd = output_.read_end.get()});
    received_.resize(had + read_size);
    const ssize_t size = ::read(output_.read_end.get(), &received_[had], read_size);
    if (size <= 0 && WEXITSTATUS(child_.reap()) == status_not_found) {
      throw Error{ErrorKind::refused, "this destination needs the program duckdb",
                  "Install DuckDB 1.5 or later from https://duckdb.org/install, and put it on the "
                  "PATH."};
    }
    if (size <= 0) throw Error{ErrorKind::disconnected, "DuckDB has ended: " + printable(failure)};
    received_.resize(had + static_cast<std::size_t>(size));
    end = received_.find('\n', had);
  }
  const std::size_t begin = std::exchange(taken_, end + 1);
  return std::string_view{received_}.substr(begin, end - begin);
}

}  // namespace walcat::target::duckdb
