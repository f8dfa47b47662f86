# TOPK_FORTRAN: sets FC, FORTRAN_CHECKS and HAVE_FORTRAN.
AC_DEFUN([TOPK_FORTRAN], [
  AC_ARG_WITH([fortran],
    [AS_HELP_STRING([--without-fortran], [install the Fortran modules only as source])],
    [], [with_fortran=auto])
  AC_REQUIRE([AC_PROG_FC])

  have_fortran=no fortran_summary="no: the modules are installed as source"
  AS_IF([test "$with_fortran" != no && test -n "$FC"], [
    AC_MSG_CHECKING([whether $FC compiles Fortran 2008])
    AC_LANG_PUSH([Fortran])
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([], [[
      use, intrinsic :: iso_c_binding
      real(c_double), pointer, contiguous :: x(:)]])],
      [have_fortran=yes fortran_summary="$FC $FCFLAGS"])
    AC_LANG_POP([Fortran])
    AC_MSG_RESULT([$have_fortran])
  ])
  AS_IF([test "$with_fortran$have_fortran" = yesno],
    [AC_MSG_ERROR([found no Fortran 2008 compiler (FC=$FC). Install gfortran, set FC, or use --without-fortran])])
  AS_IF([test "$enable_werror$ac_cv_fc_compiler_gnu" = yesyes],
    [FORTRAN_CHECKS="-std=f2008 -Wall -Wextra -Werror"])
  AC_SUBST([FORTRAN_CHECKS])
  AM_CONDITIONAL([HAVE_FORTRAN], [test "$have_fortran" = yes])
])
