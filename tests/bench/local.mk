include tests/bench/gpu/local.mk
include tests/bench/cpu/local.mk
include tests/bench/tree/local.mk
include tests/bench/job/local.mk
EXTRA_DIST += tests/bench/layouts.h

# Builds them without running any.
.PHONY: benchmarks
benchmarks: $(EXTRA_PROGRAMS)
