EXTRA_DIST += tests/bench/job/compare.py tests/bench/job/layouts.py tests/bench/job/run.py \
  tests/bench/job/torch_job.py

.PHONY: bench-job
if HAVE_PROGRAM
EXTRA_PROGRAMS += tests/bench/job/feed_bench
tests_bench_job_feed_bench_CPPFLAGS = $(HDF5_PART_CPPFLAGS) -I$(srcdir)/tests
tests_bench_job_feed_bench_LDADD = libtopk_linear.a libtopk.a $(TOPK_HDF5_LIBS) $(LINEAR_LIBS) \
  $(TOPK_LIBS)

bench-job: topk$(EXEEXT) topk-sample$(EXEEXT) tests/bench/job/feed_bench$(EXEEXT)
	$(AM_V_at). $(srcdir)/tests/launch.sh && MPIEXEC='$(MPIEXEC)' \
	  $${PYTHON:-python3} $(srcdir)/tests/bench/job/run.py $(JOB_BENCH)
endif
