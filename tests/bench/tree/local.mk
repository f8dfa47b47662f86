if HAVE_MPI
EXTRA_PROGRAMS += tests/bench/tree/tree_bench
tests_bench_tree_tree_bench_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
tests_bench_tree_tree_bench_LDADD = tests/library/liboracle.a $(MPI_TEST_LDADD)

# More ranks than cores would time the scheduler.
tree_ranks = $$(nproc | awk '{ print ($$1 < 2 ? 2 : $$1 > $(1) ? $(1) : $$1) }')

bench-tree: tests/bench/tree/tree_bench$(EXEEXT)
	$(AM_V_at). $(srcdir)/tests/launch.sh && \
	  $(MPIEXEC) -n $(call tree_ranks,16) tests/bench/tree/tree_bench cpu && \
	  $(MPIEXEC) -n $(call tree_ranks,8) tests/bench/tree/tree_bench cuda
endif

.PHONY: bench-tree
