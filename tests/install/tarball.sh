#!/bin/bash
# The tarball holds every tracked file, even those that this build does not use.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

git -C "$srcdir" ls-files --error-unmatch configure.ac >/dev/null 2>&1 || skip "needs a git checkout"
MAKEFLAGS='' "${MAKE:?}" -s -C "$builddir" distdir distdir="$scratch/dist"
{ find dist -type f -printf '%P\n' && git -C "$srcdir" ls-files --deleted; } | sort >accounted
git -C "$srcdir" ls-files ':!.*' | sort | comm -23 - accounted >missing
[ ! -s missing ] || fail "no local.mk names $(xargs <missing)"
