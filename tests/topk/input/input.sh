#!/bin/bash
# Runs the reader's tests in an empty folder. They pass in silence, so HDF5's error stack would show.
# shellcheck source=tests/scratch.sh
. "${srcdir:?}/tests/scratch.sh"
unset HDF5_USE_FILE_LOCKING HDF5_EXT_PREFIX HDF5_EXTFILE_PREFIX HDF5_VDS_PREFIX
# In this call, HDF5 1.10.8 can read 8 bytes past a list of its own, though the selections are valid.
echo interceptor_via_fun:H5Sselect_project_intersection >suppressions
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:suppressions=$PWD/suppressions:print_suppressions=0
status=0
said=$("${builddir:?}/tests/topk/input/input_test" "$builddir/topk-sample" 2>&1) || status=$?
echo "$said"
[ "$status" -eq 0 ] && [ -z "$said" ]
