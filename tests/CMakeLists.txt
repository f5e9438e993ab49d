find_package(GTest 1.11 REQUIRED CONFIG)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC walcat_pg_catalog)
target_compile_definitions(test_support PRIVATE WALCAT_PROGRAM="$<TARGET_FILE:walcat>"
                                                WALCAT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                WALCAT_BINARY_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(test_support walcat man_and_completions)

# A retry after half a second tests the same as one after five.
set(common_properties TIMEOUT 300 ENVIRONMENT_MODIFICATION WALCAT_TEST_RETRY=set:500ms)

# Optimising the tests would take longer than running them.
function(walcat_test_program folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_link_libraries(${folder}_tests PRIVATE test_support GTest::gmock_main ${ARGN})
endfunction()

function(walcat_tests folder)
  walcat_test_program(${folder} ${ARGN})
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES LABELS ${folder} ${common_properties})
endfunction()

add_library(fuzz_harness STATIC fuzz/harness.cpp fuzz/text_harness.cpp)
target_include_directories(fuzz_harness PUBLIC .)
target_link_libraries(fuzz_harness PUBLIC walcat_app)
# Only tests/fuzz/run.sh builds these, because they need clang.
foreach(target pgoutput test_decoding wal2json text)
  add_executable(fuzz_${target} EXCLUDE_FROM_ALL fuzz/target.cpp)
  target_compile_definitions(fuzz_${target} PRIVATE WALCAT_FUZZ_TARGET="${target}")
  target_link_libraries(fuzz_${target} PRIVATE fuzz_harness)
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
endforeach()

add_library(c11_threads OBJECT tsan/c11_threads.cpp)
if(WALCAT_SANITIZE STREQUAL thread)
  target_link_libraries(walcat PRIVATE c11_threads)
endif()

walcat_tests(unit fuzz_harness)
walcat_tests(server)
walcat_tests(versions)
walcat_tests(install)

# A process for each suite and not for each test, because a broker takes seconds to start.
if(WALCAT_KAFKA)
  walcat_test_program(kafka walcat_sink_kafka walcat_sink_state_file)
  foreach(suite Backfill Chaos Combinations Debezium Failures Mock Parts Records Released Transactions
                /SinkContract)
    add_test(NAME Kafka${suite} COMMAND kafka_tests --gtest_filter=Kafka${suite}*.*)
    set_tests_properties(Kafka${suite} PROPERTIES LABELS kafka TIMEOUT 600 PROCESSORS 2)
  endforeach()
endif()

# The suites on delivery again for each format, without the tests that are about raw output.
string(JOIN : suites Drain.* ExactlyOnce.* FullDisk.* Pipes.* Reconnect.* Rotating.* Stopping.*)
string(JOIN : left_out *RefusesAnotherSlot* *RefusesWhatItCannot* *ForPgoutput *WithoutBoundaries*
       *Silent* *StandardErrorIsStuck)
foreach(output json wal2json)
  gtest_discover_tests(server_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       TEST_PREFIX ${output}. TEST_FILTER ${suites}-${left_out}
                       PROPERTIES LABELS formats ${common_properties}
                                  ENVIRONMENT WALCAT_OUTPUT=${output})
endforeach()

file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cpp)
add_executable(walcat_bench ${bench_sources})
target_link_libraries(walcat_bench PRIVATE test_support)
add_library(heap_probe MODULE bench/heap_probe/heap_probe.cpp)
add_dependencies(walcat_bench heap_probe)
target_compile_definitions(walcat_bench PRIVATE WALCAT_HEAP_PROBE="$<TARGET_FILE:heap_probe>")
