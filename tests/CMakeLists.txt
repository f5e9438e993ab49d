find_package(GTest 1.11 REQUIRED CONFIG)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC walcat_pg_catalog)
target_compile_definitions(test_support PRIVATE WALCAT_PROGRAM="$<TARGET_FILE:walcat>"
                                                WALCAT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                WALCAT_BINARY_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(test_support walcat man_and_completions)

# Optimising the tests would take longer than running them. The linker keeps the first copy of each
# template, so the support's optimised objects come first.
function(walcat_test_program folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests $<TARGET_OBJECTS:test_support> ${sources})
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_link_libraries(${folder}_tests PRIVATE test_support GTest::gmock_main ${ARGN})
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

walcat_test_program(unit fuzz_harness)
walcat_test_program(server walcat_target_duckdb walcat_sink_state_file)
walcat_test_program(versions)
walcat_test_program(install)
if(WALCAT_KAFKA)
  walcat_test_program(kafka walcat_sink_kafka walcat_sink_state_file)
endif()

configure_file(list_tests.cmake.in list_tests.cmake @ONLY)
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_BINARY_DIR}/list_tests.cmake")

file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cpp)
add_executable(walcat_bench ${bench_sources})
target_link_libraries(walcat_bench PRIVATE test_support)
add_library(heap_probe MODULE bench/heap_probe/heap_probe.cpp)
add_dependencies(walcat_bench heap_probe)
target_compile_definitions(walcat_bench PRIVATE WALCAT_HEAP_PROBE="$<TARGET_FILE:heap_probe>")
