/* Failures on demand, for a program of one thread that is linked with --wrap for the functions that
 * allocate and free. MPI's own allocations are neither failed nor counted. */
#ifndef TOPK_TESTS_FAULTS_H
#define TOPK_TESTS_FAULTS_H

#include "core/context.h"

/* Returns the CPU back end as a device that reaches all memory, and whose every operation can
 * fail. */
const topk_backend *faulty_backend(void);

/* Makes an allocation or operation fail after so many more have succeeded. With a negative count,
 * none fails. */
void fail_after(int operations);
bool has_failed(void);

/* Counting starts on request, since the static CUDA runtime allocates before main. */
void count_allocations(void);
int live_allocations(void);

#endif
