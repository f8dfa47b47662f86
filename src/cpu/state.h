/* A CPU context's state chooses its kernels and when it starts threads. Tests and benchmarks may
 * change it. */
#ifndef TOPK_CPU_STATE_H
#define TOPK_CPU_STATE_H

#include "core/context.h"
#include "kernels.h"

typedef struct topk_instruction_set {
  const char *name;
  const topk_kernels *floats; /* both NULL for the reference */
  const topk_kernels *doubles;
  /* These three are the kernels' names. */
  const char *rows;
  const char *gathered_rows;
  const char *lanes;
} topk_instruction_set;

typedef struct topk_cpu_state {
  const topk_instruction_set *set;
  int64_t thread_work; /* the fewest elements that are worth starting a thread for */
  topk_faults faults;
} topk_cpu_state;

/* Gives the instruction sets that this processor has, from the reference to the fastest, and
 * returns how many there are. */
int topk_instruction_sets(const topk_instruction_set **sets);

static inline topk_cpu_state *topk_cpu_state_of(const topk_context *context) {
  return context->state;
}

/* Returns the context's kernels for a type, or NULL if it uses the reference. */
static inline const topk_kernels *topk_kernels_for(const topk_context *context, topk_type type) {
  const topk_instruction_set *set = topk_cpu_state_of(context)->set;
  return type == TOPK_F64 ? set->doubles : set->floats;
}

#endif
