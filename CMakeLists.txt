cmake_minimum_required(VERSION 3.25)
project(walcat VERSION 0.3.0 LANGUAGES CXX
        DESCRIPTION "stream the changes of a PostgreSQL database")

option(WALCAT_TESTS "Build the tests and the benchmark" OFF)

include(cmake/compiler.cmake)

find_package(nlohmann_json 3.10 REQUIRED)
find_package(OpenSSL 3.0 REQUIRED COMPONENTS Crypto)
find_package(PostgreSQL 14 REQUIRED)
find_package(spdlog 1.9 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
include(cmake/optional.cmake)

add_subdirectory(src)
include(cmake/install.cmake)
include(cmake/cpack.cmake)

if(WALCAT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
