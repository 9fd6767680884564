# shellcheck shell=bash
# What the project's commands share: installing packages, and building. All of it talks on stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

say() { echo "weir: $*" >&2; }

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    say "there is no sudo here; as root, run: $*"
    return 1
  fi
}

# Each argument is PACKAGE=CHECK, where CHECK is a command that succeeds if what the package gives is there.
need_packages() {
  local entry missing=()
  for entry in "$@"; do
    eval "${entry#*=}" >/dev/null 2>&1 </dev/null || missing+=("${entry%%=*}")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    say "please install your system's equivalents of these Debian packages: ${missing[*]}"
    return 1
  fi
  say "installing ${missing[*]}"
  as_root bash "$root/scripts/lib/install_packages.sh" "${missing[@]}" >&2 </dev/null
}

need_build_packages() {
  need_packages \
    "gcc=command -v ${CC:-cc}" \
    "libc6-dev=echo '#include <stdio.h>' | ${CC:-cc} -E -" \
    "make=command -v make" \
    "cmake=command -v cmake" \
    "pkg-config=command -v pkg-config" \
    "liblua5.4-dev=pkg-config --exists lua5.4 || pkg-config --exists 'lua >= 5.4'" \
    "libcurl4-openssl-dev=pkg-config --exists libcurl" \
    "libmicrohttpd-dev=pkg-config --exists libmicrohttpd" \
    "librdkafka-dev=pkg-config --exists rdkafka" \
    "libsqlite3-dev=pkg-config --exists sqlite3" \
    "libhiredis-dev=pkg-config --exists hiredis" \
    "libpq-dev=pkg-config --exists libpq" \
    "libssl-dev=pkg-config --exists libssl" \
    "libmsgpack-dev=pkg-config --exists msgpack" \
    "libsodium-dev=pkg-config --exists libsodium" \
    "libcsv-dev=echo '#include <csv.h>' | ${CC:-cc} -E -" \
    "zlib1g-dev=pkg-config --exists zlib" \
    "libjs-dygraphs=test -e /usr/share/javascript/dygraphs/dygraph.min.js" \
    "ca-certificates=test -d /etc/ssl/certs" \
    "libuv1-dev=pkg-config --exists libuv"
}

# For the .deb, which is made only where there is Debian's own package database to ask for its dependencies.
need_deb_packages() {
  [ -e /etc/debian_version ] || return 0
  need_packages "dpkg-dev=command -v dpkg-shlibdeps" "file=command -v file"
}

need_test_packages() {
  need_deb_packages
  need_packages \
    "groff-base=command -v groff" \
    "lua-unit=test -e /usr/share/lua/5.4/luaunit.lua || lua -e 'require \"luaunit\"'" \
    "libcmocka-dev=pkg-config --exists cmocka" \
    "lua-lpeg=compgen -G '/usr/lib*/*/lua/5.4/lpeg.so' || lua -e 'require \"lpeg\"'" \
    "lua-cjson=compgen -G '/usr/lib*/*/lua/5.4/cjson.so' || lua -e 'require \"cjson\"'" \
    "redis-server=command -v redis-server && command -v redis-cli" \
    "redis-sentinel=command -v redis-sentinel" \
    "pgbouncer=command -v pgbouncer || test -x /usr/sbin/pgbouncer" \
    "postgresql=command -v psql && { command -v initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb'; }" \
    "tmux=command -v tmux" \
    "prometheus=command -v prometheus && command -v promtool" \
    "sqlite3=command -v sqlite3" \
    "etcd-server=command -v etcd" \
    "nginx=command -v nginx || test -x /usr/sbin/nginx" \
    "openssl=command -v openssl" \
    "python3=python3 -c 'import zoneinfo'" \
    "python3-jsonschema=/usr/bin/python3 -c 'import jsonschema'" \
    "python3-yaml=/usr/bin/python3 -c 'import yaml'" \
    "openapi-specification=test -e /usr/share/openapi-specification/schemas/v3.0/schema.json" \
    "nodejs=command -v node" \
    "tzdata=test -e /usr/share/zoneinfo/Europe/Paris"
}

# Each argument is NAME@VERSION, from npm. They go in build/tools.
need_node_packages() {
  local package tools=$root/build/tools missing=()
  for package in "$@"; do
    grep -qsF "\"version\": \"${package##*@}\"" "$tools/node_modules/${package%@*}/package.json" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "installing ${missing[*]} in $tools"
  npm install --silent --prefix "$tools" --save-exact --no-audit --no-fund "${missing[@]}" >&2 </dev/null
}

# build DIRECTORY TARGET [CMAKE OPTION...]: quiet unless it fails. Several may be started at once.
build() {
  local directory=$root/$1 target=$2
  shift 2
  mkdir -p "$directory"
  (
    flock 9
    [ -x "$directory/weir" ] || say "building in $directory"
    {
      if [ $# -gt 0 ] || [ ! -x "$directory/weir" ]; then cmake -S "$root" -B "$directory" "$@"; fi &&
        cmake --build "$directory" --target "$target" --parallel "$(nproc)"
    } >"$directory/build.log" 2>&1 </dev/null || {
      cat "$directory/build.log" >&2
      return 1
    }
  ) 9>"$directory/build.lock"
}

need_go() {
  need_packages \
    "golang-go=command -v go" \
    "golang-golang-x-sync-dev=test -d /usr/share/gocode/src/golang.org/x/sync"
}

# Go with the distribution's libraries, and nothing fetched.
debian_go() { GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE=$root/build/go-cache CGO_ENABLED=0 go "$@"; }
