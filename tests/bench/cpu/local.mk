EXTRA_PROGRAMS += tests/bench/cpu/cpu_bench
tests_bench_cpu_cpu_bench_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_bench_cpu_cpu_bench_LDADD = tests/library/liboracle.a libtopk.a $(TOPK_LIBS)
tests_bench_cpu_cpu_bench_SOURCES = \
  tests/bench/cpu/cpu_bench.c \
  tests/bench/cpu/measure.c tests/bench/cpu/measure.h \
  tests/bench/cpu/read.c

EXTRA_PROGRAMS += tests/bench/cpu/linear_bench
tests_bench_cpu_linear_bench_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_bench_cpu_linear_bench_LDADD = tests/library/liboracle.a libtopk_linear.a libtopk.a \
  $(LINEAR_LIBS) $(TOPK_LIBS)

EXTRA_DIST += tests/bench/cpu/table.py
CLEANFILES += bench-cpu.tsv

.PHONY: bench-cpu bench-linear-cpu
bench-linear-cpu: tests/bench/cpu/linear_bench$(EXEEXT)
	$(AM_V_at)./$<

bench-cpu: tests/bench/cpu/cpu_bench$(EXEEXT)
	$(AM_V_at)tests/bench/cpu/cpu_bench '$(FILTER)' >bench-cpu.tsv
	$(AM_V_at)$${PYTHON:-python3} $(srcdir)/tests/bench/cpu/table.py bench-cpu.tsv
