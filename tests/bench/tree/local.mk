if HAVE_MPI
EXTRA_PROGRAMS += tests/bench/tree/tree_bench
tests_bench_tree_tree_bench_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
tests_bench_tree_tree_bench_LDADD = $(MPI_TEST_LDADD)

# More ranks than cores would time the scheduler.
TREE_RANKS = $$(nproc | awk '{ print ($$1 < 2 ? 2 : $$1 > 16 ? 16 : $$1) }')

bench-tree: tests/bench/tree/tree_bench$(EXEEXT)
	$(AM_V_at). $(srcdir)/tests/launch.sh && \
	  $(MPIEXEC) -n $(TREE_RANKS) tests/bench/tree/tree_bench
endif

.PHONY: bench-tree
