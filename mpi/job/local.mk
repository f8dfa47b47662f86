if HAVE_PROGRAM
JOB_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/mpi $(MPI_CPPFLAGS)

# All of the program but main, so that tests can link it with stand-ins of their own.
noinst_LIBRARIES += libtopk_job.a
libtopk_job_a_CPPFLAGS = $(JOB_CPPFLAGS)
libtopk_job_a_SOURCES = \
  mpi/job/buffers.c mpi/job/buffers.h \
  mpi/job/checksum.c mpi/job/checksum.h \
  mpi/job/clock.h \
  mpi/job/contents.c mpi/job/contents.h \
  mpi/job/crew.c mpi/job/crew.h \
  mpi/job/device.c mpi/job/device.h \
  mpi/job/fault.h \
  mpi/job/gather.c mpi/job/gather.h \
  mpi/job/grid.c mpi/job/grid.h \
  mpi/job/hash.h \
  mpi/job/help.c \
  mpi/job/identity.c mpi/job/identity.h \
  mpi/job/job.c mpi/job/job.h \
  mpi/job/journal.c mpi/job/journal.h \
  mpi/job/layout.c mpi/job/layout.h \
  mpi/job/loader.c mpi/job/loader.h \
  mpi/job/meter.c mpi/job/meter.h \
  mpi/job/options.c mpi/job/options.h \
  mpi/job/parcel.c mpi/job/parcel.h \
  mpi/job/part.c mpi/job/part.h \
  mpi/job/pipeline.c mpi/job/pipeline.h \
  mpi/job/plan.c mpi/job/plan.h \
  mpi/job/problem.c mpi/job/problem.h \
  mpi/job/report.c mpi/job/report.h \
  mpi/job/say.c mpi/job/say.h \
  mpi/job/schedule.c mpi/job/schedule.h \
  mpi/job/show.c mpi/job/show.h \
  mpi/job/signals.c mpi/job/signals.h \
  mpi/job/store.c mpi/job/store.h \
  mpi/job/targets.c mpi/job/targets.h \
  mpi/job/team.c mpi/job/team.h \
  mpi/job/values.c mpi/job/values.h \
  mpi/job/worker.c mpi/job/worker.h
JOB_LDADD = libtopk_job.a libtopk_hdf5.a libtopk_mpi.a libtopk.a $(TOPK_HDF5_LIBS) $(MPI_LIBS) \
  $(TOPK_LIBS)

bin_PROGRAMS += topk
dist_man1_MANS = mpi/job/topk.1
topk_SOURCES = mpi/job/main.c
topk_CPPFLAGS = $(JOB_CPPFLAGS)
topk_LDADD = $(JOB_LDADD)
endif
