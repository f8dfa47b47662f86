/* A job of several rounds whose results are known: sorting the rows of a ramp, on one rank. */
#ifndef TOPK_TESTS_TOPK_RAMP_H
#define TOPK_TESTS_TOPK_RAMP_H

#include "harness.h"

/* The records of all the rows take several times this memory, so any plan needs many rounds. */
#define SORT "--outputs values -k 64 --memory 600K "

enum { ROWS = 2048, ELEMENTS = ROWS * 64 };

void store_ramp(int first);

/* Runs two rounds of a job, and stops it. */
void stop_after(const job_ranks *ranks, const char *words);

/* Checks the warning, as expect_printed does, and the results. Then removes OUTPUT. Returns how
 * many rows were taken over. */
double finish_ramp(const job_ranks *ranks, const char *words, const char *warning);

#endif
