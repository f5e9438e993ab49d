#!/usr/bin/env bash
# Fuzzes the parsers under ASan and UBSan. The argument is the seconds for each target.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=cmake/packages.sh
source cmake/packages.sh

need_build_packages ninja-build libgtest-dev libgmock-dev clang-19 libclang-rt-19-dev
cmake --preset fuzz >/dev/null
for target in pgoutput test_decoding wal2json text; do
  cmake --build build/fuzz --target "fuzz_$target"
  corpus=build/fuzz/corpus/$target
  mkdir -p "$corpus"
  if [[ $target == text ]]; then
    # Its messages do not depend on each other, and short inputs are much quicker.
    csplit -s --suppress-matched -f "$corpus/seed" tests/fuzz/seeds/text '/^--$/' '{*}'
    truncate -s -1 "$corpus"/seed*
  else
    cp "tests/fuzz/seeds/$target" "$corpus"
  fi
  "build/fuzz/tests/fuzz_$target" -max_total_time="${1:-60}" -timeout=10 -verbosity=0 \
    -print_final_stats=1 -artifact_prefix=build/fuzz/ "$corpus"
done
