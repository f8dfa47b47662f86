#!/bin/bash
exec "${builddir:?}/tests/library/suite_test" cpu
