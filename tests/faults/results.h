#ifndef TOPK_TESTS_RESULTS_H
#define TOPK_TESTS_RESULTS_H

#include <stdint.h>

/* Compares two of topk's outputs: integers and values exactly, and other reals and the accuracy
 * summary within rounding. Returns NULL if they agree, or else what differs. */
const char *difference_between(const char *expected_path, const char *path);

int64_t resumed_rows_of(const char *path);

#endif
