#!/bin/sh
# Behind `make deb`: packs BINARY into FOLDER/weir_VERSION_ARCHITECTURE.deb. DEBFULLNAME and DEBEMAIL name the maintainer.
#
#   packaging/deb/build.sh BINARY FOLDER
set -eu
binary=$(realpath "$1")
folder=$(realpath "$2")
cd "$(dirname "$0")/../.."
umask 022
# Debian spells 1.2.0-dev as 1.2.0~dev, which it sorts before 1.2.0.
version=$("$binary" --version | cut -d ' ' -f 2 | tr - '~')
architecture=$(dpkg --print-architecture)
maintainer="${DEBFULLNAME:-weir maintainers} <${DEBEMAIL:-maintainers@weir.invalid}>"
# In place of the clock, here and in dpkg-deb, so that the same binary always gives the same package.
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(scripts/describe-commit --time)}"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/weir
PREFIX=/usr UNITDIR=/lib/systemd/system DESTDIR=$tree packaging/install.sh install "$binary"
install -D -m 755 -t "$tree/DEBIAN" packaging/deb/postinst packaging/deb/prerm packaging/deb/postrm
echo /etc/weir/pipelines/example.yaml >"$tree/DEBIAN/conffiles"

cd "$work"
strip --remove-section=.comment --remove-section=.note "$tree/usr/bin/weir"
printf 'weir (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' \
    "$version" "$maintainer" "$(date -uR -d "@$SOURCE_DATE_EPOCH")" >"$tree/usr/share/doc/weir/changelog"
gzip -9n "$tree"/usr/share/man/*/* "$tree/usr/share/doc/weir/changelog"
printf 'Source: weir\n\nPackage: weir\nArchitecture: any\n' >debian/control
libraries=$(dpkg-shlibdeps -O "$tree/usr/bin/weir")

cat >"$tree/DEBIAN/control" <<CONTROL
Package: weir
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk --exclude=DEBIAN "$tree" | cut -f 1)
Depends: ${libraries#*=}, tzdata, systemd | systemd-sysusers
Recommends: ca-certificates
Section: database
Priority: optional
Description: streaming pipelines with Spark's results, in one small daemon
 weir reads Kafka topics, folders of files and Delta tables, runs Spark SQL
 over them with event time, watermarks and state, and writes each result
 exactly once. A pipeline is a YAML file, and its checkpoint one SQLite file.
CONTROL
(cd "$tree" && find lib usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$tree" "$folder/weir_${version}_$architecture.deb"
