gpu_test_cppflags = $(AM_CPPFLAGS) -I$(srcdir)/tests -I$(srcdir)/kernels $(CUDA_CPPFLAGS)
gpu_test_libs = tests/unit/liboracle.a libtopk.a $(TOPK_LIBS)
EXTRA_DIST += tests/gpu/gpu.h
