#!/bin/bash
# Tests the package that is installed for PYTHON, with the array libraries that it has.
# shellcheck source=tests/scratch.sh
. "${srcdir:?}/tests/scratch.sh"

python=${PYTHON:-python3}
export XLA_PYTHON_CLIENT_PREALLOCATE=false PYTHONDONTWRITEBYTECODE=1
"$python" -m pytest -q -p no:cacheprovider "$srcdir/tests/python"

awk '/^```/ { file = $0 == "```python" ? "example.py" : $0 == "```text" ? "printed" : ""; next }
  file { print >file }' "$srcdir/docs/python.md"
"$python" example.py | diff printed -

if ! "$python" -c 'import mpi4py' 2>/dev/null; then
  skip_part "comm= needs mpi4py"
  exit
fi
launch 3 "$python" -m mpi4py "$srcdir/tests/python/ranks.py"
if "$python" -c 'import cupy' 2>/dev/null; then
  launch 3 "$python" -m mpi4py "$srcdir/tests/python/ranks.py" cuda
fi
