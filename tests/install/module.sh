#!/bin/bash
# The modulefile, under Environment Modules or Lmod.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"
# shellcheck source=tests/install/expected.sh
. "$srcdir/tests/install/expected.sh"

loader=$(PATH=$PATH:${MODULESHOME:-/usr}/libexec command -v "${LMOD_CMD:-modulecmd}") ||
  skip "needs environment-modules or lmod"
module() { eval "$("$loader" bash "$@")"; }

unset PKG_CONFIG_PATH LOADEDMODULES _LMFILES_
export MODULEPATH=$installed_modulefiledir
module load "libtopk/${version:?}"
[ "$(pkg-config --variable=libdir topk)" = "$installed_libdir" ] || fail "pkg-config is not set up"
[[ :$PATH: = *:$installed_bindir:* ]] || fail "PATH is $PATH"
[[ :$MANPATH: = *::* ]] || fail "MANPATH hides the system's pages: $MANPATH"
build_c topk "$examples/head.c" -o head
agrees head ./head
module unload libtopk
[ -z "${PKG_CONFIG_PATH:-}${LIBTOPK_ROOT:-}" ] || fail "unloading left its settings"
