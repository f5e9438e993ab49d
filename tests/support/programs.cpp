#include "support/programs.hpp"

#include <cstdlib>
#include <stdexcept>

#include <fmt/core.h>

namespace walcat::test {
namespace {

std::string required(const char* variable) {
  if (const char* value = std::getenv(variable)) return value;
  throw std::runtime_error{fmt::format("{} is not set; see docs/contributing.md", variable)};
}

}  // namespace

std::string walcat_program() {
  const char* other_build = std::getenv("WALCAT_PROGRAM");
  return other_build != nullptr ? other_build : WALCAT_PROGRAM;
}

std::string source_dir() { return WALCAT_SOURCE_DIR; }
std::string binary_dir() { return WALCAT_BINARY_DIR; }

std::string system_server() { return required("WALCAT_SERVER_BIN"); }

std::string server_of_version(int major) { return server_of_release(std::to_string(major)); }

std::string server_of_release(const std::string& release) {
  return fmt::format("{}/{}/bin", required("WALCAT_OTHER_SERVERS"), release);
}

std::string chosen_server() {
  const int version = setting("WALCAT_SOURCE", 0);
  return version != 0 ? server_of_version(version) : system_server();
}

std::string original_program() {
  const bool has_others = std::getenv("WALCAT_OTHER_SERVERS") != nullptr;
  return (has_others ? server_of_version(18) : system_server()) + "/pg_recvlogical";
}

std::string kafka_jars() { return required("WALCAT_KAFKA_JARS"); }

std::string duckdb_folder() { return required("WALCAT_DUCKDB"); }

int setting(const char* variable, int usual) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::stoi(value) : usual;
}

}  // namespace walcat::test
