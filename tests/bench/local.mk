include tests/bench/gpu/local.mk
include tests/bench/cpu/local.mk
include tests/bench/tree/local.mk
include tests/bench/job/local.mk
