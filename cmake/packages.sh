# shellcheck shell=bash
# Installs system packages for the scripts that source this file.

build_packages=(cmake g++ make libpq-dev libspdlog-dev nlohmann-json3-dev zlib1g-dev
  libssl-dev pkgconf librdkafka-dev prometheus-cpp-dev libcivetweb-dev)

has_apt() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

# Installs those of the Debian packages that are missing, saying so first. Elsewhere it lists them.
need_packages() {
  if ! has_apt; then
    echo "This needs your system's equivalents of these Debian packages: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  ((EUID == 0)) || as_root=(sudo)
  echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Prints the folder of the newest PostgreSQL server's programs; nothing if there is no server.
find_server() {
  local initdb
  initdb=$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1) ||
    initdb=$(command -v initdb) || return 0
  dirname "$initdb"
}

# Installs a server with the named output plugins, and exports WALCAT_SERVER_BIN.
need_server() {
  [[ -n ${WALCAT_SERVER_BIN:=$(find_server)} ]] || need_packages postgresql
  local major=VERSION
  if [[ -n ${WALCAT_SERVER_BIN:=$(find_server)} ]]; then
    major=$("$WALCAT_SERVER_BIN/initdb" --version | sed -E 's/[^0-9]*([0-9]+).*/\1/')
  fi
  need_packages "${@/#/postgresql-$major-}"
  if [[ -z $WALCAT_SERVER_BIN ]]; then
    echo "Found no PostgreSQL server. Set WALCAT_SERVER_BIN to the folder of its initdb." >&2
    return 1
  fi
  export WALCAT_SERVER_BIN
}

need_build_packages() { need_packages "${build_packages[@]}" "$@"; }
