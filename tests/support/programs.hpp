#pragma once

#include <string>

// Where things are. tests/run.sh sets the variables; a test that misses one fails.
namespace walcat::test {

std::string walcat_program();
std::string source_dir();
std::string binary_dir();

/// The programs of the system's PostgreSQL, which has the extra plugins: WALCAT_SERVER_BIN.
std::string system_server();
/// Those of another major version, under WALCAT_OTHER_SERVERS. 18 is 18.6, and 19 has only initdb,
/// pg_ctl and postgres.
std::string server_of_version(int major);
/// Those of the version in WALCAT_SOURCE, or else the system's.
std::string chosen_server();
/// Those of a minor release, such as "18.7".
std::string server_of_release(const std::string& release);
/// The pg_recvlogical of 18 if there are other servers, else the system's.
std::string original_program();

/// The folder with the jars of Apache Kafka: WALCAT_KAFKA_JARS.
std::string kafka_jars();

/// A conda environment with DuckDB and Python. Its folder "home" has the extensions: WALCAT_DUCKDB.
std::string duckdb_folder();

/// A number from the environment, or `usual`.
int setting(const char* variable, int usual);

}  // namespace walcat::test
