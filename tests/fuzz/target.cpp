// libFuzzer's entry point, built once for each target.
#include <cstdint>

#include "fuzz/harness.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer looks for this name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  walcat::test::run_target(WALCAT_FUZZ_TARGET, {data, size});
  return 0;
}
