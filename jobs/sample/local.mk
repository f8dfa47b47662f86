if HAVE_HDF5
bin_PROGRAMS += topk-sample
topk_sample_SOURCES = \
  jobs/sample/main.c \
  jobs/sample/values.c jobs/sample/values.h \
  jobs/sample/write.c jobs/sample/write.h
# It needs no GPU, and this keeps the kernels and the CUDA runtime out of it.
topk_sample_SOURCES += src/core/no_cuda.c
topk_sample_CPPFLAGS = $(HDF5_PART_CPPFLAGS)
topk_sample_LDADD = libtopk_hdf5.a libtopk.a $(TOPK_HDF5_LIBS) -lpthread
endif

EXTRA_DIST += jobs/sample/causal_lm.py jobs/sample/demo.sh
CLEANFILES += demo/logits.h5 demo/top.h5 demo/argmax.h5

if HAVE_PROGRAM
demo: topk$(EXEEXT) topk-sample$(EXEEXT)
	@$(AM_TESTS_ENVIRONMENT) bash $(srcdir)/jobs/sample/demo.sh
else
demo:
	@echo "The demo needs MPI and HDF5: configure with both." >&2; exit 1
endif

.PHONY: demo
