# TOPK_CUDA: sets NVCC, NVCC_LAUNCHER, CUDA_CPPFLAGS, CUDA_LIBS, CUDA_LIBDIR, CUDA_GENCODE,
# CUDA_COMPRESSION and HAVE_CUDA.
AC_DEFUN([TOPK_CUDA], [
  AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda=DIR], [the CUDA Toolkit (default: used where it is found)])],
    [], [with_cuda=auto])
  AC_ARG_WITH([cuda-arch],
    [AS_HELP_STRING([--with-cuda-arch=LIST], [GPU architectures, as 80,90 or 8.0,9.0a (default: 75,80,90)])],
    [test "$with_cuda" != auto || with_cuda=yes], [with_cuda_arch=default])
  AC_ARG_VAR([NVCC], [the CUDA compiler, after a launcher such as ccache if you use one])
  AC_ARG_VAR([NVCCFLAGS], [flags for the CUDA compiler])
  : "${NVCCFLAGS=-O2}"
  AS_CASE([$NVCC], [*" "*], [NVCC_LAUNCHER=${NVCC% *} NVCC=${NVCC@%:@@%:@* }])

  AS_CASE([$with_cuda],
    [no], [NVCC=],
    [auto|yes], [AC_PATH_PROG([NVCC], [nvcc], [],
                   [${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin])],
    [NVCC=; test ! -x "$with_cuda/bin/nvcc" || NVCC=$with_cuda/bin/nvcc])

  cuda_summary="no: everything runs on the CPU"
  AS_IF([test -n "$NVCC"],
        [TOPK_CUDA_HOST_COMPILER TOPK_CUDA_RUNTIME TOPK_CUDA_ARCHITECTURES TOPK_CUDA_COMPRESSION],
        [test "$with_cuda" != auto && test "$with_cuda" != no],
        [AC_MSG_ERROR([found no nvcc for --with-cuda=$with_cuda. Install the CUDA Toolkit (package cuda-toolkit from NVIDIA), give its folder, or use --without-cuda])])
  AC_SUBST([NVCC_LAUNCHER])
  AC_SUBST([CUDA_CPPFLAGS])
  AC_SUBST([CUDA_LIBS])
  AC_SUBST([CUDA_LIBDIR])
  AC_SUBST([CUDA_GENCODE])
  AM_CONDITIONAL([HAVE_CUDA], [test -n "$NVCC"])
])

# nvcc knows its own folders, which conda and NVIDIA's HPC SDK place differently. The static runtime
# lets one binary start on nodes that have no driver.
AC_DEFUN([TOPK_CUDA_RUNTIME], [
  AC_MSG_CHECKING([for the CUDA runtime])
  cuda_runtime="on the compiler's own paths" CUDA_LIBS="-lcudart_static -lstdc++ -ldl -lrt"
  for topk_flag in $("$NVCC" $NVCCFLAGS --dryrun -c -x cu /dev/null 2>&1 |
                     sed -nE 's/^@%:@\$ (INCLUDES|LIBRARIES)=//p' | tr -d '"'); do
    topk_folder=$(readlink -f -- "${topk_flag@%:@-?}")
    AS_CASE([$topk_flag:$topk_folder],
      [-I*:/usr/include], [],
      [-I*:/*], [CUDA_CPPFLAGS="$CUDA_CPPFLAGS -isystem $topk_folder"],
      [-L*:/*], [AS_IF([test -f "$topk_folder/libcudart_static.a"],
        [cuda_runtime=$topk_folder CUDA_LIBDIR=$topk_folder CUDA_LIBS="-L$topk_folder $CUDA_LIBS"])])
  done
  TOPK_TRY_LINK([$CUDA_CPPFLAGS], [$CUDA_LIBS -pthread], [cuda_runtime_api.h],
    [_Static_assert(CUDART_VERSION >= 12000, ""); return cudaGetLastError();],
    [AC_MSG_RESULT([$cuda_runtime])],
    [AC_MSG_ERROR([$NVCC has no static runtime of CUDA 12.0 or later that links. Install cuda-toolkit and g++, or use --without-cuda])])
])

# Login nodes have no GPU to ask. PTX for the newest architecture serves later ones, but only
# without a suffix: code for 90a runs on nothing else.
AC_DEFUN([TOPK_CUDA_ARCHITECTURES], [
  AC_MSG_CHECKING([for CUDA architectures])
  cuda_known=$("$NVCC" --list-gpu-arch | sed 's/compute_//' | sort -n | awk '$[]1 >= 75' | xargs)
  cuda_asked=$with_cuda_arch cuda_chosen=
  test "$cuda_asked" != default || cuda_asked=75,80,90
  for topk_arch in $(printf '%s\n' "$cuda_asked" | tr -d . | tr ',; ' '\n\n\n' | sort -u | sort -n); do
    cuda_newest=${topk_arch%@<:@af@:>@}
    topk_flag="-gencode arch=compute_$topk_arch,code=sm_$topk_arch"
    AS_CASE([" $cuda_known "], [*" $cuda_newest "*], [], [cuda_chosen=; break])
    # The list leaves out the suffixes.
    "$NVCC" $topk_flag --dryrun -c -x cu /dev/null >&AS_MESSAGE_LOG_FD 2>&1 || { cuda_chosen=; break; }
    CUDA_GENCODE="$CUDA_GENCODE $topk_flag" cuda_chosen="$cuda_chosen $topk_arch"
  done
  AS_IF([test -z "$cuda_chosen"],
    [AC_MSG_ERROR([$NVCC cannot build for $cuda_asked. Give --with-cuda-arch some of $cuda_known; later ones need a newer cuda-toolkit])])
  CUDA_GENCODE="$CUDA_GENCODE -gencode arch=compute_$cuda_newest,code=compute_$cuda_newest"
  AC_MSG_RESULT([${cuda_chosen@%:@ }])
  cuda_summary="$NVCC, architectures$cuda_chosen"
])

# Device code is most of the library unless it is compressed. CUDA 12.8 has the stronger mode too,
# but the early drivers of CUDA 12 cannot load it.
AC_DEFUN([TOPK_CUDA_COMPRESSION], [
  AS_CASE([$("$NVCC" --version)],
    [*"release 12."*], [CUDA_COMPRESSION=-Xfatbin=-compress-all],
    [CUDA_COMPRESSION="-Xfatbin=-compress-all --compress-mode=size"])
  AC_SUBST([CUDA_COMPRESSION])
])

# Each nvcc refuses host compilers that are newer than it, which would otherwise stop make.
AC_DEFUN([TOPK_CUDA_HOST_COMPILER], [
  AC_MSG_CHECKING([whether nvcc works with its host compiler])
  AS_IF(["$NVCC" -std=c++17 $NVCCFLAGS -E -x cu /dev/null >/dev/null 2>conftest.err],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([$NVCC fails: $(grep . conftest.err | grep -v '^ *from\|^In file' | head -n 1)
Name a C++ compiler that it supports, as NVCCFLAGS='-O2 -ccbin g++-12', or use --without-cuda])])
])
