gpu_test_cppflags = $(AM_CPPFLAGS) -I$(srcdir)/tests -I$(srcdir)/kernels $(CUDA_CPPFLAGS)
gpu_test_libs = tests/unit/liboracle.a libtopk.a $(TOPK_LIBS)
gpu_linear_libs = tests/unit/liboracle.a libtopk_linear.a libtopk.a $(LINEAR_LIBS) $(TOPK_LIBS)
EXTRA_DIST += tests/gpu/gpu.h

if HAVE_CUDA
gpu_tests = tests/gpu/caller_test tests/gpu/estimate_test tests/gpu/graph_test tests/gpu/huge_test \
  tests/gpu/linear_test tests/gpu/warp_test
check_PROGRAMS += $(gpu_tests)
TESTS += $(gpu_tests)

tests_gpu_caller_test_CPPFLAGS = $(gpu_test_cppflags)
tests_gpu_caller_test_LDADD = $(gpu_test_libs)
tests_gpu_caller_test_SOURCES = tests/gpu/caller_test.c

tests_gpu_estimate_test_CPPFLAGS = $(gpu_test_cppflags)
tests_gpu_estimate_test_LDADD = $(gpu_test_libs)
tests_gpu_estimate_test_SOURCES = tests/gpu/estimate_test.c

tests_gpu_graph_test_CPPFLAGS = $(gpu_test_cppflags)
tests_gpu_graph_test_LDADD = $(gpu_test_libs)
tests_gpu_graph_test_SOURCES = tests/gpu/graph_test.c

tests_gpu_huge_test_CPPFLAGS = $(gpu_test_cppflags)
tests_gpu_huge_test_LDADD = $(gpu_test_libs)
tests_gpu_huge_test_SOURCES = tests/gpu/huge_test.c

tests_gpu_linear_test_CPPFLAGS = $(gpu_test_cppflags)
tests_gpu_linear_test_LDADD = $(gpu_linear_libs)
tests_gpu_linear_test_SOURCES = tests/gpu/linear_test.c

tests_gpu_warp_test_LDADD = $(gpu_test_libs)
tests_gpu_warp_test_SOURCES = tests/gpu/warp_test.cu
endif
