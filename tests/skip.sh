# shellcheck shell=bash
# Sourced by tests that need what a machine may lack.

skip() { echo "$*"; exit 77; }

# skip_part REASON: says so among make's results, since nobody reads the log of a test that passes.
skip_part() { echo "SKIP: part of tests/${0##*/tests/}: $*" >&"${console:-1}"; }
