if HAVE_PROGRAM
JOB_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/mpi $(MPI_CPPFLAGS)

# All of the program but main, so that tests can link it with stand-ins of their own.
noinst_LIBRARIES += libtopk_job.a
libtopk_job_a_CPPFLAGS = $(JOB_CPPFLAGS)
libtopk_job_a_SOURCES = \
  mpi/job/axis.c mpi/job/axis.h \
  mpi/job/clock.h \
  mpi/job/coordinates.c mpi/job/coordinates.h \
  mpi/job/copies.c mpi/job/copies.h \
  mpi/job/device.c mpi/job/device.h \
  mpi/job/fields.c mpi/job/fields.h \
  mpi/job/gather.c mpi/job/gather.h \
  mpi/job/grid.c mpi/job/grid.h \
  mpi/job/inputs.c mpi/job/inputs.h \
  mpi/job/job.c mpi/job/job.h \
  mpi/job/meter.c mpi/job/meter.h \
  mpi/job/options.c mpi/job/options.h \
  mpi/job/output/checkpoint.c mpi/job/output/checkpoint.h \
  mpi/job/output/checksum.c mpi/job/output/checksum.h \
  mpi/job/output/contents.c mpi/job/output/contents.h \
  mpi/job/output/fingerprint.c mpi/job/output/fingerprint.h \
  mpi/job/output/layout.c mpi/job/output/layout.h \
  mpi/job/output/output.c mpi/job/output/output.h \
  mpi/job/output/part.c mpi/job/output/part.h \
  mpi/job/output/provenance.c mpi/job/output/provenance.h \
  mpi/job/output/results.c mpi/job/output/results.h \
  mpi/job/output/writer.c mpi/job/output/writer.h \
  mpi/job/plan.c mpi/job/plan.h \
  mpi/job/pool.c mpi/job/pool.h \
  mpi/job/problem.c mpi/job/problem.h \
  mpi/job/ranks.c mpi/job/ranks.h \
  mpi/job/report.c mpi/job/report.h \
  mpi/job/run.c mpi/job/run.h \
  mpi/job/say.c mpi/job/say.h \
  mpi/job/schedule.c mpi/job/schedule.h \
  mpi/job/show.c mpi/job/show.h \
  mpi/job/signals.c mpi/job/signals.h \
  mpi/job/source/file.c \
  mpi/job/source/linear.c \
  mpi/job/source/source.h \
  mpi/job/source/staging.c mpi/job/source/staging.h \
  mpi/job/source/sum.c mpi/job/source/sum.h \
  mpi/job/source/weights.c mpi/job/source/weights.h \
  mpi/job/targets.c mpi/job/targets.h \
  mpi/job/watch.c mpi/job/watch.h \
  mpi/job/worker.c mpi/job/worker.h
JOB_LDADD = libtopk_job.a libtopk_hdf5.a libtopk_mpi.a libtopk_linear.a libtopk.a \
  $(TOPK_HDF5_LIBS) $(MPI_LIBS) $(LINEAR_LIBS) $(TOPK_LIBS)

bin_PROGRAMS += topk
dist_man1_MANS = mpi/job/topk.1
topk_SOURCES = mpi/job/main.c
topk_CPPFLAGS = $(JOB_CPPFLAGS)
topk_LDADD = $(JOB_LDADD)
endif
