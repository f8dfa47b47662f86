# Each folder's local.mk adds to these.
lib_LIBRARIES =
noinst_LIBRARIES =
check_LIBRARIES =
include_HEADERS =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = autogen.sh CHANGELOG.md README.md docs

WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla \
  -Wstrict-prototypes -Wmissing-prototypes
if WERROR
WARNINGS += -Werror
endif

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir)/src/include
# Contraction is off so that only a written fma fuses, on every compiler. Intel's has fast math
# on by default.
AM_CFLAGS = -std=c11 -fPIC -pthread -fno-fast-math -ffp-contract=off $(WARNINGS)
ARFLAGS = cr

# What a program that links libtopk.a needs after it.
TOPK_LIBS = $(CUDA_LIBS) -lm -lpthread

include src/local.mk
include src/cpu/local.mk
include src/linear/local.mk
include src/fortran/local.mk
include src/python/local.mk
include kernels/local.mk
include mpi/local.mk
include jobs/topk/local.mk
include jobs/local.mk
include jobs/sample/local.mk
include jobs/examples/local.mk
include packaging/local.mk
include tests/local.mk
