#!/usr/bin/env bash
# Fuzzes the decoders and sieves under ASan and UBSan. The argument is the seconds for each plugin.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=cmake/packages.sh
source cmake/packages.sh

need_build_packages ninja-build libgtest-dev libgmock-dev clang-19 libclang-rt-19-dev
cmake --preset fuzz >/dev/null
for plugin in pgoutput test_decoding wal2json; do
  cmake --build build/fuzz --target "fuzz_$plugin"
  corpus=build/fuzz/corpus/$plugin
  mkdir -p "$corpus"
  cp "tests/fuzz/seeds/$plugin" "$corpus"
  "build/fuzz/tests/fuzz_$plugin" -max_total_time="${1:-60}" -timeout=10 -verbosity=0 \
    -print_final_stats=1 -artifact_prefix=build/fuzz/ "$corpus"
done
