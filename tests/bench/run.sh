#!/usr/bin/env bash
# Measures walcat beside pg_recvlogical and the server's own limit; see docs/benchmark.md.
# An argument picks one part: jobs, jobs-kafka, latency, exec, memory, large, idle, tables, linear,
# growth, kafka, debezium, backfill, incremental, target, verify, cutover, mask, duckdb, ducklake,
# duckdb-batches, ducklake-batches, some of a backlog's name, or server18 or soak, which run only
# when named.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/prepare.sh
source tests/prepare.sh

# Without micromamba the system's pg_recvlogical has to do.
if command -v micromamba >/dev/null; then need_other_servers 18; fi
if [[ ${1:-cutover} == cutover ]]; then need_other_servers 13 19; fi
if [[ ${1:-kafka} =~ ^(kafka|debezium|jobs-kafka|incremental|soak)$ ]]; then need_kafka; fi
if [[ ${1:-duck} == duck* ]]; then need_duckdb ''; fi
build test walcat_bench
echo "The picture goes to build/benchmark.svg"
build/test/tests/walcat_bench build/benchmark.svg "${1:-}"
