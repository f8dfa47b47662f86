# These need the installed package and pytest, so `make check` leaves them out.
EXTRA_DIST += tests/python/conftest.py tests/python/dlpack_test.py tests/python/gradients_test.py \
  tests/python/models_test.py tests/python/ranks.py tests/python/run.sh tests/python/select_test.py \
  tests/python/torch_test.py tests/python/unreadable_test.py

.PHONY: check-python
check-python:
	@$(AM_TESTS_ENVIRONMENT) bash $(srcdir)/tests/python/run.sh 9>&1
