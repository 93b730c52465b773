#!/bin/sh
# A throwaway PostgreSQL from Debian's package, for tests, benchmarks and examples. It listens on no port, only on a
# socket in a folder of its own. The superuser is `weir`, without a password; any other user needs one.
#
#   tests/postgres-server.sh start [SETTING=VALUE...]   prints the folder, which is the `host` to connect to
#   tests/postgres-server.sh crash FOLDER               ends it as a crash would, and keeps its data
#   tests/postgres-server.sh restart FOLDER             starts it again, unless it runs
#   tests/postgres-server.sh stop FOLDER                ends it and deletes the folder
set -eu

fail() {
    echo "postgres-server: $*" >&2
    exit 1
}

bin=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
[ -x "$bin" ] || fail "PostgreSQL is missing; on Debian, install postgresql"
bin=${bin%/*}

# The server refuses to run as root.
as_owner() {
    if [ "$(id -u)" = 0 ]; then setpriv --reuid postgres --regid postgres --clear-groups "$@"; else "$@"; fi
}

control() { as_owner "$bin/pg_ctl" --silent --pgdata "$folder/data" --log "$folder/log" --timeout 120 "$@"; }
runs() { control status >/dev/null; }
launch() { control start </dev/null >&2 || fail "it did not start: $(tail -n 5 "$folder/log")"; }

command=${1:-}
if [ "$command" = start ]; then
    # A socket's path has to be short, and within reach of the server's user.
    folder=$(mktemp -d /tmp/weir-postgres.XXXXXX)
    [ "$(id -u)" != 0 ] || chown postgres: "$folder"
else
    folder=$(realpath "${2:-.}")
    [ -f "$folder/data/PG_VERSION" ] || fail "usage: $0 start [SETTING=VALUE...], or crash|restart|stop FOLDER"
fi
cd "$folder"

case $command in
start)
    shift
    as_owner "$bin/initdb" --no-sync --username weir --auth trust --encoding UTF8 --no-locale data >/dev/null
    printf '%s\n' "local all weir trust" "local all all scram-sha-256" >data/pg_hba.conf
    printf '%s\n' "listen_addresses=''" "unix_socket_directories='$folder'" "port=5432" "timezone=UTC" "$@" \
        >>data/postgresql.conf
    unset PGPORT
    launch
    echo "$folder"
    ;;
crash) control stop --mode immediate ;;
restart) runs || launch ;;
stop)
    if runs; then control stop --mode immediate; fi
    rm -rf "$folder"
    ;;
*) fail "there is no command '$command'" ;;
esac
