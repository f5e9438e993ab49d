#!/usr/bin/env bash
# Builds walcat, and streams three changes from a throw-away PostgreSQL through jq.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=cmake/packages.sh
source cmake/packages.sh

need_build_packages jq
# shellcheck disable=SC2119 # No plugins are needed.
need_server

if [[ -z ${WALCAT_PROGRAM:-} ]]; then
  echo "Building build/walcat"
  cmake -B build >/dev/null
  cmake --build build --target walcat --parallel "$(nproc)" >/dev/null
fi
PATH=$(dirname "${WALCAT_PROGRAM:-$PWD/build/walcat}"):$WALCAT_SERVER_BIN:$PATH

# A server does not run as root.
server() {
  local as_owner=()
  ((EUID != 0)) || as_owner=(runuser -u postgres --)
  (cd / && "${as_owner[@]}" "$WALCAT_SERVER_BIN/$1" -D "$folder/data" "${@:2}" >/dev/null)
}

clean_up() {
  [[ ! -e $folder/data/postmaster.pid ]] || server pg_ctl stop -m immediate
  rm -rf "$folder"
}

folder=$(mktemp -d /tmp/walcat-demo.XXXXXX)
trap clean_up EXIT
((EUID != 0)) || chown postgres "$folder"
unset "${!PG@}"
export PGHOST=$folder PGUSER=app

echo "Starting a throw-away PostgreSQL"
server initdb --no-sync --auth=trust --username=app --locale=C --encoding=UTF8
printf '%s\n' "wal_level = logical" "listen_addresses = ''" \
  "unix_socket_directories = '$folder'" >>"$folder/data/postgresql.conf"
server pg_ctl start --log="$folder/log"
createdb app
psql -Xq -d app -c 'CREATE TABLE fruit (id int PRIMARY KEY, name text)'

show() {
  printf '\n$ %s\n' "$1"
  eval "$1"
}

show "walcat -d app -S demo --create-slot --publication=fruit --create-publication"
show "psql -Xq -d app -c \"INSERT INTO fruit VALUES (1, 'apple')\" \\
    -c \"UPDATE fruit SET name = 'pear'\" -c 'DELETE FROM fruit'"
end=$(psql -XAt -d app -c 'SELECT pg_current_wal_lsn()')
show "walcat -d app -S demo --start --publication=fruit --format=json --endpos=$end |
    jq -c '{op, table, key, new}'"
show "walcat -S demo --drop-slot"
