if HAVE_MPI
lib_LIBRARIES += libtopk_mpi.a
include_HEADERS += mpi/topk_mpi.h
libtopk_mpi_a_SOURCES = \
  mpi/batch.c mpi/batch.h \
  mpi/call.h \
  mpi/collective.c mpi/collective.h \
  mpi/communicator.c mpi/communicator.h \
  mpi/exchange.c mpi/exchange.h \
  mpi/fortran.c mpi/fortran.h \
  mpi/messages.c mpi/messages.h \
  mpi/overlap.c mpi/overlap.h \
  mpi/rounds.c mpi/rounds.h \
  mpi/save.c \
  mpi/terms.c mpi/terms.h \
  mpi/tree.c mpi/tree.h
libtopk_mpi_a_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
endif
