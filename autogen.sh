#!/bin/sh
# Generates ./configure. With --install-deps, first installs what the build needs on Debian or Ubuntu.
set -eu
cd "$(dirname "$0")"

packages="autoconf automake make gcc g++ pkg-config libopenmpi-dev openmpi-bin libhdf5-dev
  zlib1g-dev libdeflate-dev liblzf-dev libopenblas0"

as_root() {
  if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

case "$*" in
  "") ;;
  --install-deps)
    as_root apt-get update -qq
    # shellcheck disable=SC2086 # one word a package
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $packages
    ;;
  *)
    echo "usage: $0 [--install-deps]" >&2
    exit 2
    ;;
esac

for tool in autoconf automake pkg-config; do
  if ! command -v "$tool" >/dev/null; then
    echo "$0: $tool is missing: load its module, or run $0 --install-deps" >&2
    exit 1
  fi
done
autoreconf --install
