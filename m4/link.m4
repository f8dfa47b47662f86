# TOPK_TRY_LINK(CPPFLAGS, LIBS, HEADER, BODY, IF-OK, [IF-NOT])
AC_DEFUN([TOPK_TRY_LINK], [
  topk_cppflags=$CPPFLAGS topk_libs=$LIBS
  CPPFLAGS="$CPPFLAGS $1" LIBS="$2 $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$3>]], [[$4]])], [topk_linked=yes], [topk_linked=no])
  CPPFLAGS=$topk_cppflags LIBS=$topk_libs
  AS_IF([test "$topk_linked" = yes], [$5], [$6])
])

# TOPK_ADD_RPATH(VARIABLE): gives each -L folder outside the system's an rpath, so that programs
# start on nodes where the module is not loaded.
AC_DEFUN([TOPK_ADD_RPATH], [
  for topk_flag in $[]$1; do
    AS_CASE([$topk_flag], [-L/usr/lib*|-L/lib*], [], [-L/*], [$1="$[]$1 -Wl,-rpath,${topk_flag@%:@-L}"])
  done
])
