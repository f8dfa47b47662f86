# TOPK_CUDA: sets NVCC, CUDA_CPPFLAGS, CUDA_LIBS, CUDA_GENCODE and HAVE_CUDA.
AC_DEFUN([TOPK_CUDA], [
  AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda=DIR], [the CUDA Toolkit (default: used where it is found)])],
    [], [with_cuda=auto])
  AC_ARG_WITH([cuda-arch],
    [AS_HELP_STRING([--with-cuda-arch=LIST], [GPU architectures, as 80,90 (default: 75,80,90)])],
    [test "$with_cuda" != auto || with_cuda=yes], [with_cuda_arch=default])
  AC_ARG_VAR([NVCC], [the CUDA compiler])
  AC_ARG_VAR([NVCCFLAGS], [flags for the CUDA compiler])
  : "${NVCCFLAGS=-O2}"

  AS_CASE([$with_cuda],
    [no], [NVCC=],
    [auto|yes], [AC_PATH_PROG([NVCC], [nvcc], [],
                   [${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin])],
    [NVCC=; test ! -x "$with_cuda/bin/nvcc" || NVCC=$with_cuda/bin/nvcc])

  cuda_summary="no: everything runs on the CPU"
  AS_IF([test -n "$NVCC"], [TOPK_CUDA_RUNTIME TOPK_CUDA_ARCHITECTURES],
        [test "$with_cuda" != auto && test "$with_cuda" != no],
        [AC_MSG_ERROR([found no nvcc for --with-cuda=$with_cuda. Install the CUDA Toolkit (package cuda-toolkit from NVIDIA), give its folder, or use --without-cuda])])
  AC_SUBST([CUDA_CPPFLAGS])
  AC_SUBST([CUDA_LIBS])
  AC_SUBST([CUDA_GENCODE])
  AM_CONDITIONAL([HAVE_CUDA], [test -n "$NVCC"])
])

# The static runtime lets one binary start on nodes that have no driver.
AC_DEFUN([TOPK_CUDA_RUNTIME], [
  AC_MSG_CHECKING([for the CUDA runtime])
  cuda_root=$(dirname "$(dirname "$(readlink -f "$NVCC")")")
  test "$cuda_root" = /usr || CUDA_CPPFLAGS="-isystem $cuda_root/include"
  CUDA_LIBS="-lcudart_static -lstdc++ -ldl -lrt"
  for topk_folder in "$cuda_root/lib64" "$cuda_root/lib"; do
    AS_IF([test -f "$topk_folder/libcudart_static.a"], [CUDA_LIBS="-L$topk_folder $CUDA_LIBS"; break])
  done
  TOPK_TRY_LINK([$CUDA_CPPFLAGS], [$CUDA_LIBS -pthread], [cuda_runtime_api.h],
    [_Static_assert(CUDART_VERSION >= 12000, ""); return cudaGetLastError();],
    [AC_MSG_RESULT([$cuda_root])],
    [AC_MSG_ERROR([$NVCC has no static runtime of CUDA 12 or later that links. Install cuda-toolkit and g++, or use --without-cuda])])
])

# Login nodes have no GPU to ask. PTX for the newest architecture serves later ones.
AC_DEFUN([TOPK_CUDA_ARCHITECTURES], [
  AC_MSG_CHECKING([for CUDA architectures])
  cuda_known=" $("$NVCC" --list-gpu-arch | sed 's/compute_//' | sort -n | xargs) "
  cuda_asked=$with_cuda_arch cuda_chosen=
  test "$cuda_asked" != default || cuda_asked=75,80,90
  for topk_arch in $(echo "$cuda_asked" | tr , '\n' | sort -nu); do
    AS_CASE([$cuda_known], [*" $topk_arch "*], [
      CUDA_GENCODE="$CUDA_GENCODE -gencode arch=compute_$topk_arch,code=sm_$topk_arch"
      cuda_chosen="$cuda_chosen $topk_arch"],
      [test "$with_cuda_arch" = default || { cuda_chosen=; break; }])
  done
  AS_IF([test -z "$cuda_chosen"],
    [AC_MSG_ERROR([$NVCC cannot build for $cuda_asked. It knows$cuda_known(for others, install another cuda-toolkit)])])
  CUDA_GENCODE="$CUDA_GENCODE -gencode arch=compute_${cuda_chosen@%:@@%:@* },code=compute_${cuda_chosen@%:@@%:@* }"
  AC_MSG_RESULT([${cuda_chosen@%:@ }])
  cuda_summary="$NVCC, architectures$cuda_chosen"
])
