#!/bin/bash
exec "${builddir:?}/tests/unit/suite_test" cuda --group linear
