AC_PREREQ([2.69])
AC_INIT([libtopk],
        m4_esyscmd_s([awk '/^.define TOPK_VERSION_/ { printf "%s%s", dot, $3; dot = "." }' src/include/topk.h]))
AC_CONFIG_SRCDIR([src/include/topk.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O2 -g1}"
AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_SYS_LARGEFILE
PKG_PROG_PKG_CONFIG

dnl src/common/element.h refuses the same, but only where the compiler tells it.
for topk_flag in $CC $CFLAGS $NVCCFLAGS; do
  AS_CASE([$topk_flag],
    [-Ofast|*fast?math|-funsafe-math*|-ffinite-math*|-fassociative-math|-freciprocal-math|\
     -fno-signed-zeros|-fno-honor-*|*fp-model=fast*|*ftz=true|*prec-div=false],
    [test "$topk_flag" = -fno-fast-math ||
       AC_MSG_ERROR([$topk_flag would make results inexact. Build without it; programs that link libtopk may use it])])
done

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])], [], [enable_werror=no])
AM_CONDITIONAL([WERROR], [test "$enable_werror" = yes])

TOPK_CUDA
TOPK_MPI
TOPK_HDF5
TOPK_FORTRAN

AC_ARG_VAR([PYTHON_INCLUDE], [the folder of Python.h, which pip sets to build the Python package])
AM_CONDITIONAL([HAVE_PYTHON], [test -n "$PYTHON_INCLUDE"])

have_program=no
AS_IF([test "$have_mpi$have_hdf5" = yesyes], [have_program=yes])
AM_CONDITIONAL([HAVE_PROGRAM], [test "$have_program" = yes])

# make distcheck builds the same parts as this tree.
AC_SUBST([AM_DISTCHECK_CONFIGURE_FLAGS], ["--with-cuda=$with_cuda --with-mpi=$with_mpi \
--with-hdf5=$with_hdf5 --with-fortran=$with_fortran ${NVCC:+--with-cuda-arch='$with_cuda_arch' NVCC='$NVCC' NVCCFLAGS='$NVCCFLAGS'} \
CC='$CC' FC='$FC' MPICC='$MPICC' MPIEXEC='$MPIEXEC'"])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

cat <<SUMMARY

libtopk $PACKAGE_VERSION
  prefix          $prefix
  C compiler      $CC $CFLAGS
  Fortran         $fortran_summary
  CUDA            $cuda_summary
  MPI             $mpi_summary
  HDF5            $hdf5_summary
  libtopk_mpi.a   $have_mpi
  topk program    $have_program

SUMMARY
