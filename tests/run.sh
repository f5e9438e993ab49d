#!/usr/bin/env bash
# Installs what is missing, builds and tests. --all adds the linters, the sanitizers, the demo,
# Kafka, DuckDB, the packages, servers of other versions, and the delivery tests in each format.
set -euo pipefail
cd "$(dirname "$0")/.."

case "$*" in
  "") all=false ;;
  --all) all=true ;;
  *)
    echo "usage: tests/run.sh [--all]" >&2
    exit 2
    ;;
esac
# shellcheck source=tests/prepare.sh
source tests/prepare.sh

# run_tests TESTS_PER_CORE CTEST_OPTION... Most tests wait more than they work.
run_tests() {
  ctest --test-dir build/test --parallel "$(($(nproc) * $1))" --no-tests=error \
    --output-on-failure "${@:2}" | grep -vE '^ +Start +[0-9]+:| Passed +[0-9.]+ sec$'
}

# Checkstyle's findings are warnings, which do not change its exit status.
lint_java() {
  javac -Xlint:all,-path,-processing -Werror -cp "$WALCAT_KAFKA_JARS/*" -d "$TMPDIR/classes" "$1"
  checkstyle -c /google_checks.xml "$1" >"$TMPDIR/checkstyle"
  if grep -F "$1" "$TMPDIR/checkstyle"; then return 1; fi
}

lint() {
  local sources
  mapfile -t sources < <(find src include tests -name '*.[ch]pp')
  "$tools/clang-22/bin/clang-format" --dry-run --Werror "${sources[@]}"
  shellcheck -x .ci/run cmake/*.sh docs/*.sh tests/*.sh tests/*/*.sh
  lint_java tests/kafka/Consumers.java
  lint_java tests/versions/OpenGaussClient.java
  tidy tests tests/.clang-tidy
}

# The presets minimal and test share a folder, because they differ in few objects.
build_without_and_with_libraries() {
  cmake --preset minimal >/dev/null
  compile test walcat
  local option
  for option in --kafka=none '-f- --metrics-listen=1'; do
    # shellcheck disable=SC2086 # It is split on purpose.
    (build/test/walcat -d none -S none --start $option 2>&1 || true) | grep 'was built without'
  done
  build test all
}

background=()

# in_background NICENESS COMMAND... keeps its output for finish_background.
in_background() {
  (
    renice -n "$1" -p "$BASHPID" >/dev/null
    "${@:2}"
  ) >"$TMPDIR/background.${#background[@]}" 2>&1 &
  background+=($!)
}

finish_background() {
  local job status=0
  for job in "${background[@]}"; do wait "$job" || status=$?; done
  cat "$TMPDIR"/background.*
  rm "$TMPDIR"/background.*
  background=()
  return "$status"
}

step "Build"
if ! $all; then
  build test unit_tests server_tests
  step "Test"
  run_tests 4 -L 'unit|server'
  exit
fi
in_background 0 build_without_and_with_libraries
need_packages clang-19 libclang-rt-19-dev llvm-19
PATH+=:/usr/lib/llvm-19/bin # For the symbolizer, without which no suppression matches.
in_background 0 build asan walcat unit_tests
in_background 0 build tsan walcat

read -ra versions <<<"${WALCAT_VERSIONS:-10 13 19}"
need_other_servers "${versions[@]}" 13 14 17 18 18.7 19
need_conda pgvector postgresql=17 pgvector
need_clang
need_duckdb -unsigned
need_conda seaweedfs seaweedfs=4.18
PATH+=:$tools/seaweedfs/bin
need_packages checkstyle shellcheck dpkg-dev file fish logrotate mandoc pgbouncer systemd zsh
need_promtool
need_redis
need_kafka
finish_background
cmake --preset lint >/dev/null

step "Test, also under the sanitizers"
# The analysis of src is one long process, which must not be left to run alone at the end. The
# other job gets the time in which all tests wait.
in_background 0 tidy src .clang-tidy
in_background 19 lint
# A report goes to a file, because a test may not look at the process that made it.
options=exitcode=99:log_path=$TMPDIR/sanitizer
failed=0
# Finding uses after a return would slow every test. The fuzzers look for them.
ASAN_OPTIONS=$options:detect_stack_use_after_return=0 UBSAN_OPTIONS=$options \
  TSAN_OPTIONS=$options:suppressions=$PWD/tests/tsan/suppressions run_tests 3 -C all || failed=$?
if cat "$TMPDIR"/sanitizer.* 2>/dev/null; then failed=1; fi
step "Lint"
finish_background
((failed == 0))
step "Demo"
WALCAT_PROGRAM=$PWD/build/test/walcat docs/demo.sh | tee "$TMPDIR/demo"
[[ $(grep -cE '^\{"op":"(insert|update|delete)"' "$TMPDIR/demo") == 3 ]]
step "All passed"
