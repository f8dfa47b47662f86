/* Failures on demand, for test programs linked with --wrap. Any thread may meet one. */
#ifndef TOPK_TESTS_INJECT_H
#define TOPK_TESTS_INJECT_H

#include "check.h"
#include "core/context.h"

/* Begins the definition that --wrap=name puts in a function's place. */
#define WRAP(type, name, ...)                                                                      \
  type __real_##name(__VA_ARGS__);                                                                 \
  type __wrap_##name(__VA_ARGS__);                                                                 \
  type __wrap_##name(__VA_ARGS__)

typedef enum fault_kind {
  FAULT_ALLOCATION, /* by the project's code, not inside MPI or HDF5 */
  FAULT_THREAD,
  FAULT_READ, /* HDF5's own too, as with writes */
  FAULT_WRITE,
  FAULT_SYNC,
  FAULT_GPU_MEMORY,
  FAULT_GPU,
  FAULT_KINDS
} fault_kind;

typedef struct fault_plan {
  fault_kind kind;
  int64_t after; /* so many operations of that kind succeed first */
  bool lasts;    /* all later ones fail too, as on a full disk or a lost GPU */
} fault_plan;

const char *fault_name(fault_kind kind);

/* Call these while no other thread runs. Disarming tells whether the fault struck. */
void arm(fault_plan planned);
bool disarm(void);

/* Counts an operation, and tells whether it is to fail. */
bool strikes(fault_kind kind);

/* Allocations not freed and threads not joined. */
int64_t resources_held(void);

#endif
