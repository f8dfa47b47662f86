#!/bin/bash
exec "${builddir:?}/tests/unit/suite_test" staging
