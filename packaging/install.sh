#!/bin/sh
# Behind `make install` and `make uninstall`, which set PREFIX and DESTDIR.
#
# The service (/etc/weir, the user weir and a reload of systemd) is set up only by root, and only for a prefix in which
# systemd looks for units. With any other PREFIX, nothing outside it changes. With DESTDIR, nothing outside that does.
#
#   packaging/install.sh install BINARY
#   packaging/install.sh uninstall
set -eu
cd "$(dirname "$0")/.."
umask 022
: "${PREFIX:=/usr/local}" "${DESTDIR:=}"
case $PREFIX in
*[!A-Za-z0-9/._+-]* | [!/]*)
    echo "PREFIX goes into the systemd units, so it must be an absolute path without spaces or other odd signs" >&2
    exit 2
    ;;
esac
PREFIX=$(realpath --canonicalize-missing --no-symlinks "$PREFIX")
root=$DESTDIR$PREFIX
units=$DESTDIR${UNITDIR:-$PREFIX/lib/systemd/system}
settings=$DESTDIR/etc/weir
example=$settings/pipelines/example.yaml

is_system_prefix() { [ "$PREFIX" = /usr/local ] || [ "$PREFIX" = /usr ] || [ "$PREFIX" = / ]; }
is_system_wide() { [ -z "$DESTDIR" ] && [ "$(id -u)" = 0 ] && is_system_prefix; }
has_settings() { [ -n "$DESTDIR" ] || is_system_wide; }
with_prefix() { sed "s|/usr/local/|$PREFIX/|g" "$1"; }
reload_systemd() { if is_system_wide && [ -d /run/systemd/system ]; then systemctl daemon-reload; fi; }

# Runs a command, and keeps what it prints as a file.
write() {
    target=$1
    shift
    mkdir -p "$(dirname "$target")"
    "$@" >"$target"
}

install_all() {
    install -D -m 755 "$1" "$root/bin/weir"
    write "$root/share/man/man1/weir.1" "$1" reference man
    write "$root/share/man/man5/weir.yaml.5" "$1" reference man-options
    write "$root/share/bash-completion/completions/weir" "$1" reference completion
    write "$root/share/weir/pipeline.schema.json" "$1" reference schema
    install -D -m 644 -t "$root/share/doc/weir" README.md CHANGELOG.md
    install -D -m 644 -t "$root/share/doc/weir/docs" docs/*
    install -D -m 644 systemd/weir.sysusers "$root/lib/sysusers.d/weir.conf"
    for unit in systemd/*.service systemd/*.timer; do
        write "$units/${unit#*/}" with_prefix "$unit"
    done
    if ! has_settings; then
        echo "Installed in $PREFIX, without the service. To set that up, see $PREFIX/share/doc/weir/docs/install.md."
        return
    fi
    # A folder that is there may be the operator's, without the example on purpose.
    [ -d "$settings/pipelines" ] || write "$example" with_prefix packaging/example.yaml
    mkdir -p "$settings/scheduled"
    is_system_wide || return 0
    if command -v systemd-sysusers >/dev/null; then systemd-sysusers "$root/lib/sysusers.d/weir.conf"; fi
    reload_systemd
    echo "Installed. Put pipelines in /etc/weir/pipelines, then: systemctl enable --now weir"
}

uninstall_all() {
    if is_system_wide && [ -d /run/systemd/system ] && [ -e "$units/weir.service" ]; then
        systemctl disable --now weir.service
        systemctl stop 'weir@*.timer' 'weir@*.service'
    fi
    rm -f "$root/bin/weir" "$root/share/man/man1/weir.1" "$root/share/man/man5/weir.yaml.5" \
        "$root/share/bash-completion/completions/weir" "$root/lib/sysusers.d/weir.conf"
    rm -rf "$root/share/weir" "$root/share/doc/weir"
    for unit in systemd/*.service systemd/*.timer; do rm -f "$units/${unit#*/}"; done
    has_settings || return 0
    if with_prefix packaging/example.yaml | cmp -s - "$example"; then rm "$example"; fi
    rmdir "$settings/pipelines" "$settings/scheduled" "$settings" 2>/dev/null || true
    reload_systemd
    echo "Removed. Your pipelines, the user weir and the checkpoints in /var/lib/weir stay."
}

case ${1:-} in
install) install_all "$2" ;;
uninstall) uninstall_all ;;
*)
    echo "usage: packaging/install.sh install BINARY | uninstall" >&2
    exit 2
    ;;
esac
