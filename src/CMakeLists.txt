# The libraries' templates are then compiled once and not for each folder, which halves the work.
option(WALCAT_ONE_UNIT "Compile all folders as one unit" OFF)
if(WALCAT_ONE_UNIT)
  add_library(walcat_all STATIC)
endif()

# One library a folder. USES names the folders that it may include; a test holds the code to that.
# With an OPTION that is off, only the sources in ALWAYS are built. One that is on gets defined.
function(walcat_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" OPTION "USES;LINKS;DEFINES;ALWAYS")
  string(REPLACE / _ target walcat_${folder})
  string(REPLACE / _ uses "${arg_USES}")
  list(TRANSFORM uses PREPEND walcat_)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(arg_OPTION AND NOT ${arg_OPTION})
    list(TRANSFORM arg_ALWAYS PREPEND ${folder}/ OUTPUT_VARIABLE sources)
    unset(arg_LINKS)
    unset(arg_OPTION)
  endif()
  if(WALCAT_ONE_UNIT)
    add_library(${target} ALIAS walcat_all)
    target_sources(walcat_all PRIVATE ${sources})
    set(target walcat_all)
    set(scope PUBLIC)
    unset(uses)
  elseif(sources)
    add_library(${target} STATIC ${sources})
    set(scope PUBLIC)
  else()
    add_library(${target} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(${target} ${scope} "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(${target} ${scope} ${uses} ${arg_LINKS})
  target_compile_definitions(${target} ${scope} ${arg_OPTION} ${arg_DEFINES})
endfunction()

walcat_folder(base LINKS nlohmann_json::nlohmann_json spdlog::spdlog Threads::Threads ZLIB::ZLIB)
walcat_folder(value USES base)
walcat_folder(catalog USES base value)
walcat_folder(change USES base value catalog LINKS OpenSSL::Crypto)

walcat_folder(plugin USES base catalog change)
walcat_folder(plugin/mppdb_decoding USES base catalog change plugin)
walcat_folder(plugin/pgoutput USES base value catalog change plugin)
walcat_folder(plugin/test_decoding USES base value catalog change plugin)
walcat_folder(plugin/wal2json USES base catalog change plugin)

walcat_folder(format USES base value catalog change plugin LINKS OpenSSL::Crypto)
walcat_folder(format/debezium USES base value catalog change format plugin LINKS OpenSSL::Crypto)
walcat_folder(format/json USES base value catalog change format)
walcat_folder(format/pretty USES base value catalog change format plugin)
walcat_folder(format/wal2json USES base value catalog change format plugin/wal2json)

walcat_folder(pg/client USES base LINKS PostgreSQL::PostgreSQL)
walcat_folder(pg/catalog USES base value catalog change pg/client)
walcat_folder(pg/replication USES base plugin pg/client pg/catalog)

walcat_folder(source USES base catalog change)
walcat_folder(source/replication USES base catalog change plugin pg/catalog pg/replication source)
walcat_folder(source/parallel USES base plugin pg/client pg/catalog pg/replication report source
              source/replication)
walcat_folder(source/snapshot USES base value catalog change plugin pg/client pg/catalog pg/replication
              source)
walcat_folder(source/backfill USES base value catalog change plugin pg/client pg/catalog pg/replication
              report source source/snapshot)

walcat_folder(sink USES base)
walcat_folder(sink/command USES base sink)
walcat_folder(sink/file USES base sink)
walcat_folder(sink/pipe USES base sink)
walcat_folder(sink/state_file USES base sink)
# The options are checked the same way in every build.
walcat_folder(sink/kafka USES base sink LINKS PkgConfig::KAFKA OPTION WALCAT_KAFKA ALWAYS topic.cpp)

walcat_folder(target USES base value catalog change format plugin pg/client pg/catalog sink)
walcat_folder(target/postgresql USES base value catalog change pg/client pg/catalog target)

walcat_folder(target/duckdb USES base value catalog pg/client pg/catalog target target/postgresql)
walcat_folder(verify USES base value catalog change plugin pg/client pg/catalog pg/replication report
              source/snapshot source/backfill target)

walcat_folder(report USES base)
walcat_folder(report/metrics USES base report OPTION WALCAT_METRICS
              LINKS PkgConfig::METRICS ${CIVETWEB_CPP} ${CIVETWEB})

walcat_folder(engine USES base source sink report)
walcat_folder(slots USES base catalog change plugin pg/client pg/catalog pg/replication report)

walcat_folder(cli USES base catalog change plugin pg/client pg/replication report slots
              format format/debezium format/json format/pretty format/wal2json
              sink sink/command sink/file sink/kafka target
              DEFINES WALCAT_VERSION="${PROJECT_VERSION}")

walcat_folder(app USES base value catalog change cli engine report report/metrics slots
              plugin plugin/mppdb_decoding plugin/pgoutput plugin/test_decoding plugin/wal2json
              format pg/client pg/catalog pg/replication
              source source/replication source/parallel source/snapshot source/backfill
              sink sink/command sink/file sink/pipe sink/kafka sink/state_file
              target target/duckdb target/postgresql verify)

add_executable(walcat main.cpp)
target_link_libraries(walcat PRIVATE walcat_app)
set_target_properties(walcat PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_executable(write_manual write_manual.cpp)
target_link_libraries(write_manual PRIVATE walcat_cli)
