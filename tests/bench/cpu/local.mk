EXTRA_PROGRAMS += tests/bench/cpu/cpu_bench
tests_bench_cpu_cpu_bench_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_bench_cpu_cpu_bench_LDADD = tests/unit/liboracle.a libtopk.a $(TOPK_LIBS)
tests_bench_cpu_cpu_bench_SOURCES = \
  tests/bench/cpu/cpu_bench.c \
  tests/bench/cpu/measure.c tests/bench/cpu/measure.h \
  tests/bench/cpu/read.c
EXTRA_DIST += tests/bench/cpu/table.py
CLEANFILES += bench-cpu.tsv

.PHONY: bench-cpu
bench-cpu: tests/bench/cpu/cpu_bench$(EXEEXT)
	$(AM_V_at)tests/bench/cpu/cpu_bench '$(FILTER)' >bench-cpu.tsv
	$(AM_V_at)$${PYTHON:-python3} $(srcdir)/tests/bench/cpu/table.py bench-cpu.tsv
