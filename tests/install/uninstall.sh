#!/bin/bash
# DESTDIR appears in no installed file, all are readable by all, and uninstalling removes them.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

rm -r usr stage
(umask 077 && staged install)
[ ! -e usr ] || fail "installed outside DESTDIR"
! grep -rl "$scratch/stage" stage || fail "the files above name DESTDIR"
! find "stage$scratch/usr" -type f ! -perm -o=r | grep . || fail "others cannot read those"
staged uninstall
! find stage ! -type d | grep . || fail "the files above were left"
