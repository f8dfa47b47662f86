# TOPK_HDF5: sets HDF5_CPPFLAGS, HDF5_LIBS and HAVE_HDF5. Serial and MPI builds both work.
AC_DEFUN([TOPK_HDF5], [
  AC_ARG_WITH([hdf5],
    [AS_HELP_STRING([--with-hdf5=DIR], [HDF5's prefix (default: HDF5_ROOT, HDF5_DIR or pkg-config)])],
    [], [with_hdf5=yes])

  have_hdf5=no hdf5_summary=no
  AS_IF([test "$with_hdf5" != no], [
    AC_MSG_CHECKING([for HDF5])
    test "$with_hdf5" != yes || with_hdf5=${HDF5_ROOT:-${HDF5_DIR:-yes}}
    HDF5_LIBS=-lhdf5 hdf5_summary="on the compiler's own paths"
    AS_IF([test "$with_hdf5" != yes], [
      HDF5_CPPFLAGS="-isystem $with_hdf5/include" hdf5_summary=$with_hdf5
      for topk_folder in "$with_hdf5/lib" "$with_hdf5/lib64"; do
        test ! -d "$topk_folder" || HDF5_LIBS="-L$topk_folder $HDF5_LIBS"
      done
      test -f "$with_hdf5/include/hdf5.h" || HDF5_LIBS=-lno-hdf5-under-that-prefix
    ], [
      # A module's package comes first. Debian's plain name may stand for an MPI build.
      hdf5_packages="hdf5-serial hdf5"
      AS_CASE([$(${PKG_CONFIG:-false} --variable=pcfiledir hdf5 2>&AS_MESSAGE_LOG_FD)],
        [/usr/lib*], [], [hdf5_packages="hdf5 hdf5-serial"])
      for topk_package in $hdf5_packages; do
        PKG_CHECK_EXISTS([$topk_package], [
          HDF5_CPPFLAGS=$($PKG_CONFIG --cflags-only-I $topk_package | sed 's/\(^\| \)-I/ -isystem /g')
          HDF5_LIBS=$($PKG_CONFIG --libs $topk_package)
          hdf5_summary="$topk_package $($PKG_CONFIG --modversion $topk_package)"
          break])
      done
    ])
    # Dimension scales are in the high-level library, which lies beside the main one.
    HDF5_LIBS="-lhdf5_hl $HDF5_LIBS"
    TOPK_ADD_RPATH([HDF5_LIBS])
    # An MPI build's header includes mpi.h.
    HDF5_CPPFLAGS="$HDF5_CPPFLAGS $MPI_CPPFLAGS"
    TOPK_TRY_LINK([$HDF5_CPPFLAGS], [$HDF5_LIBS $MPI_LIBS], [hdf5_hl.h],
      [_Static_assert(H5_VERSION_GE(1, 10, 7), ""); return H5open() + H5DSis_scale(0);],
      [have_hdf5=yes; AC_MSG_RESULT([$hdf5_summary])],
      [AC_MSG_ERROR([found no HDF5 1.10.7 or later with its high-level library ($hdf5_summary). Install libhdf5-dev, give --with-hdf5=DIR, or use --without-hdf5])])
    TOPK_DEFLATE
    TOPK_LZF
  ])
  AC_SUBST([HDF5_CPPFLAGS])
  AC_SUBST([HDF5_LIBS])
  AM_CONDITIONAL([HAVE_HDF5], [test "$have_hdf5" = yes])
])

# TOPK_DEFLATE: sets DEFLATE_CPPFLAGS and DEFLATE_LIBS, for undoing gzip on the reader threads.
AC_DEFUN([TOPK_DEFLATE], [
  AC_ARG_WITH([libdeflate],
    [AS_HELP_STRING([--without-libdeflate], [undo gzip with zlib, even if libdeflate is found])],
    [], [with_libdeflate=check])
  AC_MSG_CHECKING([for zlib and libdeflate])
  TOPK_TRY_LINK([$HDF5_CPPFLAGS], [$HDF5_LIBS -lz], [zlib.h], [return !zlibVersion();],
    [deflate_summary=zlib DEFLATE_LIBS=-lz], [AC_MSG_ERROR([found no zlib. Install zlib1g-dev])])
  AS_IF([test "$with_libdeflate" != no],
    [TOPK_TRY_LINK([], [-ldeflate], [libdeflate.h], [return !libdeflate_alloc_decompressor();],
      [deflate_summary=libdeflate DEFLATE_CPPFLAGS=-DHAVE_LIBDEFLATE DEFLATE_LIBS="-ldeflate -lz"],
      [AS_IF([test "$with_libdeflate" != check],
        [AC_MSG_ERROR([found no libdeflate. Install libdeflate-dev, or drop --with-libdeflate])])])])
  AC_MSG_RESULT([$deflate_summary])
  hdf5_summary="$hdf5_summary, with $deflate_summary"
  AC_SUBST([DEFLATE_CPPFLAGS])
  AC_SUBST([DEFLATE_LIBS])
])

# TOPK_LZF: sets LZF_CPPFLAGS and LZF_LIBS, for undoing h5py's lzf compression.
AC_DEFUN([TOPK_LZF], [
  AC_ARG_WITH([liblzf],
    [AS_HELP_STRING([--without-liblzf], [leave lzf compression to a plug-in, even if liblzf is found])],
    [], [with_liblzf=check])
  AS_IF([test "$with_liblzf" != no], [
    AC_MSG_CHECKING([for liblzf])
    lzf_cppflags= lzf_libs=-llzf
    PKG_CHECK_EXISTS([liblzf], [
      lzf_cppflags=$($PKG_CONFIG --cflags-only-I liblzf | sed 's/\(^\| \)-I/ -isystem /g')
      lzf_libs=$($PKG_CONFIG --libs liblzf)])
    TOPK_ADD_RPATH([lzf_libs])
    TOPK_TRY_LINK([$lzf_cppflags], [$lzf_libs], [lzf.h], [return !lzf_decompress("", 1, 0, 0);],
      [LZF_CPPFLAGS="-DHAVE_LIBLZF $lzf_cppflags" LZF_LIBS=$lzf_libs
       hdf5_summary="$hdf5_summary and liblzf"],
      [AS_IF([test "$with_liblzf" != check],
        [AC_MSG_ERROR([found no liblzf. Install liblzf-dev, or drop --with-liblzf])])])
    AC_MSG_RESULT([$topk_linked])
  ])
  AC_SUBST([LZF_CPPFLAGS])
  AC_SUBST([LZF_LIBS])
])
