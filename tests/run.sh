#!/usr/bin/env bash
# Installs what is missing, builds and tests. --all adds the linters, the sanitizers, the demo,
# Kafka, the packages and servers of other versions.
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

# Most tests wait more than they work.
run_tests() {
  ctest --test-dir "build/$1" --parallel "$(($(nproc) * 2))" --no-tests=error \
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
  tidy src .clang-tidy
  tidy tests tests/.clang-tidy
}

build_and_test_with_asan() {
  build asan walcat unit_tests
  build/asan/tests/unit_tests --gtest_brief=1 2>&1 | grep -v '\[warning\]'
}

build_other_programs() {
  build tsan walcat
  build minimal walcat
}

# in_background COMMAND... gives it the time in which the tests wait.
in_background() {
  (
    renice -n 19 -p "$BASHPID" >/dev/null
    "$@"
  ) >"$TMPDIR/background.$1" 2>&1 &
  background+=($!)
}

# sanitize PRESET CTEST_OPTION... runs those tests on that build's walcat.
sanitize() {
  # A report goes to a file, because a test may not look at the process that made it.
  local options=exitcode=99:log_path=$TMPDIR/sanitizer
  export ASAN_OPTIONS=$options UBSAN_OPTIONS=$options
  export TSAN_OPTIONS=$options:suppressions=$PWD/tests/tsan/suppressions
  local status=0
  WALCAT_FAULTS=20 WALCAT_ROUNDS=2 WALCAT_PROGRAM=$PWD/build/$1/walcat \
    run_tests test "${@:2}" || status=$?
  if cat "$TMPDIR"/sanitizer.* 2>/dev/null; then status=1; fi
  return "$status"
}

step "Build"
if ! $all; then
  build test unit_tests server_tests
  step "Test"
  run_tests test -L 'unit|server|formats'
  exit
fi
build test all &
building=$!

read -ra versions <<<"${WALCAT_VERSIONS:-10 13 19}"
need_other_servers "${versions[@]}" 13 17 18 18.7 19
need_conda pgvector postgresql=17 pgvector
need_clang
need_conda duckdb duckdb-cli=1.5
PATH+=:$tools/duckdb/bin
need_packages checkstyle shellcheck dpkg-dev file fish logrotate mandoc pgbouncer systemd zsh
need_promtool
need_redis
need_kafka
wait "$building"

background=()
in_background lint
in_background build_and_test_with_asan
in_background build_other_programs

step "Test"
failed=0
run_tests test -LE server || failed=$?
# The other server tests run once, under the address sanitizer.
unsanitized='Differential|Gigabyte|Silent|Unattended'
run_tests test -L server -R "$unsanitized|^Chaos" || failed=$?
step "Lint, and the sanitizers' builds"
for job in "${background[@]}"; do wait "$job" || failed=$?; done
cat "$TMPDIR"/background.*
((failed == 0))
step "Demo"
WALCAT_PROGRAM=$PWD/build/test/walcat docs/demo.sh | tee "$TMPDIR/demo"
[[ $(grep -cE '^\{"op":"(insert|update|delete)"' "$TMPDIR/demo") == 3 ]]
step "Address and undefined behaviour sanitizers"
sanitize asan -L server -E "$unsanitized"
sanitize asan -R 'Kafka(Mock|Records)'
step "Thread sanitizer"
# This build holds signals back while a thread is in write().
threaded='ARunningClient|Chaos|ExactlyOnce|^Exec|FullDisk|^Jobs|^Metrics|^Progress|Rotating'
sanitize tsan -L server -R "$threaded|StateFile|Stopping|Streaming" -E StandardErrorIsStuck
sanitize tsan -R 'Kafka(Chaos|Mock)'
step "Without the optional libraries"
for option in --kafka=none '-f- --metrics-listen=1'; do
  # shellcheck disable=SC2086 # It is split on purpose.
  (build/minimal/walcat -d none -S none --start $option 2>&1 || true) | grep 'was built without'
done
step "All passed"
