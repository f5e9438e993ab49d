#!/usr/bin/env bash
# The tests that take too long for CI, and are run before a release. An argument picks one part:
# analyze, upgrade, combinations, chaos or sequences.
set -euo pipefail
cd "$(dirname "$0")/.."

parts=${1:-analyze upgrade combinations chaos sequences}
if [[ $# -gt 1 || ! ${1:-chaos} =~ ^(analyze|upgrade|combinations|chaos|sequences)$ ]]; then
  echo "usage: tests/release.sh [analyze | upgrade | combinations | chaos | sequences]" >&2
  exit 2
fi
# shellcheck source=tests/prepare.sh
source tests/prepare.sh
export WALCAT_TEST_RETRY=500ms

# The commit of each release that a user may upgrade from.
releases=(2412e69 3e9023b)

analyze() {
  need_clang
  cmake --preset lint >/dev/null
  tidy src .clang-tidy 40000
}

upgrade() {
  local commit filter
  need_packages libcli11-dev
  for commit in "${releases[@]}"; do
    mkdir -p "build/$commit"
    git archive "$commit" | tar -x -C "build/$commit"
    cmake -S "build/$commit" -B "build/$commit/build" -G Ninja >/dev/null
    cmake --build "build/$commit/build" --target walcat >/dev/null
    filter='*FromRelease.*'
    if [[ $commit == "${releases[0]}" ]]; then filter+='-Backfill*'; fi # It had none.
    WALCAT_BASELINE=$PWD/build/$commit/build/walcat build/test/tests/kafka_tests --gtest_filter="$filter"
  done
}

combinations() {
  WALCAT_COMBINATIONS=100000 build/test/tests/kafka_tests --gtest_filter='KafkaCombinations*'
}

# Prints a line for each run: FOLDER SUITE SERVER SEED SIZE. Many short runs keep the outputs small.
# The suites whose names have Backfill, Target or Duck run DDL beside a backfill.
chaos_plan() {
  local servers=(0 18 19) turn seed
  for turn in {1..18}; do
    seed=$((${WALCAT_SEED:-0} + turn))
    echo "server Chaos. 0 $seed WALCAT_FAULTS=125"
    echo "versions ChaosOn18. 18 $seed WALCAT_FAULTS=125"
    echo "kafka KafkaChaos. 0 $seed WALCAT_FAULTS=20"
    echo "server BackfillChaos. $((turn % 2 * 18)) $seed WALCAT_ROUNDS=18"
    echo "versions BackfillChaosOn19. 19 $seed WALCAT_ROUNDS=12"
    echo "kafka KafkaBackfill.*/15 ${servers[turn % 3]} $seed WALCAT_ROUNDS=10"
    echo "server TargetChaos. ${servers[turn % 3]} $seed WALCAT_FAULTS=48"
    echo "server In/DuckChaos. ${servers[turn % 3]} $seed WALCAT_FAULTS=8"
  done
}

chaos_run() {
  local log=build/chaos/${2//[^A-Za-z0-9]/}.on$3.$4
  env "WALCAT_SOURCE=$3" "WALCAT_SEED=$4" "$5" "build/test/tests/$1_tests" --gtest_filter="$2*" \
    >"$log" 2>&1 && grep -q ' faults$' "$log" || echo "failed: see $log"
}

chaos() {
  rm -rf build/chaos
  mkdir build/chaos
  export -f chaos_run
  {
    chaos_plan | grep -v Duck | xargs -P "$(($(nproc) * 2))" -L1 bash -c 'chaos_run "$@"' -
    # DuckDB needs idle cores.
    chaos_plan | grep Duck | xargs -L1 bash -c 'chaos_run "$@"' -
  } | tee "$TMPDIR/failures"
  awk '/^[0-9]+ faults$/ { all += $1; if (FILENAME ~ /Backfill|Target|Duck/) ddl += $1 }
    END {
      print all, "faults, of them", ddl, "with DDL and a backfill"
      exit all < 10000 || ddl < all / 2
    }' build/chaos/*
  [[ ! -s $TMPDIR/failures ]]
}

# sequence_run NUMBER SEQUENCES runs that share of the seeds. The servers take turns.
sequence_run() {
  local servers=(0 18 19)
  local server=${servers[$1 % 3]}
  WALCAT_SEED=$((${WALCAT_SEED:-1} + $1 * $2)) WALCAT_SEQUENCES=$2 build/test/tests/versions_tests \
    --gtest_filter="On/Sequences.*/$server" >"build/sequences/$1.on$server" 2>&1 ||
    echo "failed: see build/sequences/$1.on$server"
}

sequences() {
  rm -rf build/sequences
  mkdir build/sequences
  local share=1200 # A full batch for each setting.
  local runs=$(((${WALCAT_SEQUENCES:-100000} + share - 1) / share))
  export -f sequence_run
  # A run waits about as long as it works.
  seq 0 $((runs - 1)) | xargs -P "$(($(nproc) * 2))" -I{} bash -c "sequence_run {} $share" |
    tee "$TMPDIR/failures"
  awk '$1 == "count:" { number = $2; sub(/^count: [0-9]+ /, ""); sum[$0] += number }
    function share(part, whole) {
      printf "%d %s: %.1f%% of %d %s\n", sum[part], part,
        100 * sum[part] / (sum[whole] ? sum[whole] : 1), sum[whole], whole
    }
    END {
      names = "sequences,wrong copies,leaks,bad keys,wrong stops,rightful stops," \
        "exclusions lifted by a cure,short keys of dropped tables,tables hidden in doubt"
      for (n = 1; n <= split(names, name, ","); ++n) print sum[name[n]] + 0, name[n]
      share("needless copies", "copies")
      share("sequences with needless copies", "sequences")
      share("ordinary sequences with needless copies", "ordinary sequences")
    }' build/sequences/*
  [[ ! -s $TMPDIR/failures ]]
}

need_other_servers 18 19
if [[ $parts != sequences ]]; then
  need_kafka
  need_duckdb -unsigned
fi
build test all
for part in $parts; do
  step "$part"
  "$part"
done
step "All passed"
