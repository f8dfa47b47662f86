#!/bin/bash
# Every link in the installed manual leads to an installed file.
# shellcheck source=tests/install/installed.sh
. "${srcdir:?}/tests/install/installed.sh"

(cd "$installed_docdir" && grep -Eo '\]\([^):#]+[)#]' README.md docs/*.md) >links
while IFS=: read -r page link; do
  [ -f "$installed_docdir/$(dirname "$page")/${link:2:-1}" ] || fail "$page links to ${link:2:-1}"
done <links
