#!/bin/bash
# The steps of docs/climate.md print what it says, and draw the map.
# shellcheck source=tests/topk/common.sh
. "${srcdir:?}/tests/topk/common.sh"

awk '/^```(python|sh|text)$/ { file = "step" ++count "." substr($0, 4); next }
  /^```/ { file = "" }
  file { print >file }' "$srcdir/docs/climate.md"
exits 0 python3 step1.python
exits 0 bash step2.sh
says 'warning: 24 of 800 rows'
python3 step3.python | diff step4.text -
[ -s record.png ] || fail "there is no map"
