#!/bin/bash
exec "${builddir:?}/tests/library/suite_test" cuda --group linear
