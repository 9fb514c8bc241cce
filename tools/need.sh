#!/bin/sh
# Installs whichever of the named tools are missing, with apt-get or Homebrew.
# Usage: tools/need.sh [cc] [chromium] [ip] [jdk] [kcat] [mkfs.ext4] [mvn] [npm] [openssl] [python] [strace]
set -eu

have() {
	case $1 in
	chromium) command -v "${WEIR_TEST_CHROMIUM:-chromium}" >/dev/null ;;
	jdk) javac --release 17 -version >/dev/null 2>&1 ;; # Kafka 4 needs Java 17
	openssl) openssl version 2>/dev/null | grep -q '^OpenSSL [3-9]' ;;
	python) python3 -c 'import ensurepip, venv' 2>/dev/null ;;
	strace) [ "$(uname)" != Linux ] || command -v strace >/dev/null ;; # only Linux tests use it
	ip | mkfs.ext4) [ "$(uname):$(id -u)" != Linux:0 ] || command -v "$1" >/dev/null ;; # for faults that need root
	*) command -v "$1" >/dev/null ;;
	esac
}

package() {
	case $manager:$1 in
	apt-get:cc) echo gcc libc6-dev ;; # for the race detector
	apt-get:ip) echo iproute2 ;;
	apt-get:jdk) echo default-jdk-headless ;;
	apt-get:mkfs.ext4) echo e2fsprogs ;;
	apt-get:python) echo python3-venv ;;
	brew:cc) echo gcc ;;
	brew:jdk) echo openjdk ;;
	brew:npm) echo node ;;
	*:mvn) echo maven ;;
	*) echo "$1" ;;
	esac
}

missing=
for tool; do
	have "$tool" || missing="$missing $tool"
done
[ -n "$missing" ] || exit 0

if command -v apt-get >/dev/null; then
	manager=apt-get
elif command -v brew >/dev/null; then
	manager=brew
else
	echo "Missing:$missing. Found neither apt-get nor brew: install them and try again." >&2
	exit 1
fi

packages=$(for tool in $missing; do package "$tool"; done)
echo Installing with $manager: $packages
if [ $manager = brew ]; then
	brew install $packages
else
	sudo=sudo
	[ "$(id -u)" != 0 ] || sudo=
	$sudo apt-get update -qq
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $packages
fi

for tool in $missing; do
	have "$tool" || {
		echo "$tool is still missing or too old (a JDK must be 17 or later): put one on PATH and try again." >&2
		exit 1
	}
done
