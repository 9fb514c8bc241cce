#!/bin/sh
# Puts Prometheus's promtool at the given path. Debian's package is only unpacked, since to install it
# would start a Prometheus server.
set -eu
mkdir -p "$(dirname "$1")"
if ! command -v promtool >/dev/null && command -v brew >/dev/null; then
	brew install prometheus
fi
if command -v promtool >/dev/null; then
	exec ln -sf "$(command -v promtool)" "$1"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
download() { (cd "$work" && { apt-get download -qq promtool || apt-get download -qq prometheus; }); }
if ! download 2>/dev/null; then
	sudo=sudo
	[ "$(id -u)" != 0 ] || sudo=
	$sudo apt-get update -qq
	download
fi
dpkg-deb -x "$work"/*.deb "$work"
mv "$work/usr/bin/promtool" "$1"
