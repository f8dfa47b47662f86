if HAVE_MPI
lib_LIBRARIES += libtopk_mpi.a
libtopk_mpi_a_SOURCES = \
  mpi/messages.c mpi/messages.h \
  mpi/tree.c mpi/tree.h
libtopk_mpi_a_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
endif
