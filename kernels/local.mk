if HAVE_CUDA
include_HEADERS += kernels/topk_warp.cuh
libtopk_a_SOURCES += \
  kernels/sort.cu kernels/sort.cuh \
  kernels/lanes.cu \
  kernels/warps.cu \
  kernels/filter.cu kernels/filter.cuh \
  kernels/filter_plan.cu \
  kernels/chunks.cu kernels/chunks.cuh \
  kernels/collect.cu \
  kernels/winners.cu kernels/winners.cuh \
  kernels/argmax.cu \
  kernels/backend.cu \
  kernels/batch.cuh \
  kernels/block/candidates.cuh \
  kernels/block/cluster.cuh \
  kernels/block/emit.cuh \
  kernels/block/groups.cuh \
  kernels/block/histogram.cuh \
  kernels/block/reduce.cuh \
  kernels/block/results.cuh \
  kernels/block/sample.cuh \
  kernels/block/sort.cuh \
  kernels/block/stream.cuh \
  kernels/device.cu kernels/device.cuh \
  kernels/driver.cuh \
  kernels/estimate.cu kernels/estimate.cuh \
  kernels/ids.cu \
  kernels/keys.cuh \
  kernels/mapped_rows.cuh \
  kernels/operations.cuh \
  kernels/records.cu \
  kernels/row.cuh \
  kernels/sample_places.h \
  kernels/scope.cu kernels/scope.cuh \
  kernels/select.cu kernels/select.cuh \
  kernels/selection.cuh \
  kernels/sorting.cu \
  kernels/splitk.cu \
  kernels/threshold.cuh \
  kernels/tiles.cuh \
  kernels/tuning.cuh \
  kernels/unsorted.cu \
  kernels/warp/reduce.cuh \
  kernels/warp/sums.cuh \
  kernels/warp/threshold.cuh
endif

# Only Hopper runs the product kernel.
nvcc_targets = $(if $(filter kernels/product.o,$@),$(hopper_target),$(CUDA_GENCODE))
hopper_target = -gencode arch=compute_90a,code=sm_90a -Xcompiler -Wno-psabi

# nvcc refuses many of the host compiler's CPPFLAGS, so it gets none of them.
AM_NVCCFLAGS = -std=c++17 -DNDEBUG -I$(srcdir)/src -I$(srcdir)/kernels -I$(srcdir)/tests $(nvcc_targets) \
  -DTOPK_CUDA_LIBDIR='"$(CUDA_LIBDIR)"' -Xcompiler -fPIC,-Wall,-Wextra,-Wno-missing-field-initializers
if WERROR
AM_NVCCFLAGS += -Werror all-warnings -Xcompiler -Werror
endif

AM_NVCCFLAGS += -I$(srcdir)/src/include -I$(srcdir)/src/common -I$(srcdir)/src/core

nvcc_verbose = $(nvcc_verbose_@AM_V@)
nvcc_verbose_ = $(nvcc_verbose_@AM_DEFAULT_V@)
nvcc_verbose_0 = @echo "  NVCC    " $@;

.cu.o:
	$(nvcc_verbose)$(NVCC) $(AM_NVCCFLAGS) $(NVCCFLAGS) -MMD -MP -MT $@ -MF $*.d -c -o $@ $<

cuda_dependencies = $(wildcard kernels/*.d kernels/*/*.d)
-include $(cuda_dependencies)
CLEANFILES += $(cuda_dependencies)
EXTRA_DIST += kernels/.clang-tidy
